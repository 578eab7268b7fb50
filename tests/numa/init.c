// The first process of the virtual machine. Runs its arguments, prints
// /out.prof in hexadecimal, and powers off.
#include <stdio.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

int main(int argc, char** argv) {
  mount("proc", "/proc", "proc", 0, NULL);
  mount("sysfs", "/sys", "sysfs", 0, NULL);
  mount("devtmpfs", "/dev", "devtmpfs", 0, NULL);
  int status = -1;
  const pid_t child = argc > 1 ? fork() : -1;
  if (child == 0) {
    execv(argv[1], argv + 1);
    perror(argv[1]);
    _exit(127);
  }
  waitpid(child, &status, 0);
  printf("status=%d recording=", status);
  FILE* file = fopen("/out.prof", "rb");
  for (int byte; file != NULL && (byte = getc(file)) != EOF;)
    printf("%02x", byte);
  printf(".\n");
  fflush(stdout);
  tcdrain(STDOUT_FILENO);
  return reboot(RB_POWER_OFF);
}
