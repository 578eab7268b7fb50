// Defines the function that the tests hook. Built twice, with two ANSWERs.
#ifndef ANSWER
#define ANSWER 1
#endif

int hooked_answer(void) { return ANSWER; }
