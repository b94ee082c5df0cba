// Stops the native build of a random program that does not end. It counts CPU time, so a busy machine changes nothing.
// Nearly every program that ends at all does so within milliseconds.
#include <sys/time.h>

__attribute__((constructor)) static void limit_time(void) {
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {.tv_usec = 150000}}, 0);
}
