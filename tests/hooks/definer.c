// Defines the function that the tests hook. Built twice, with two ANSWERs.
int hooked_answer(void) { return ANSWER; }
