// Error numbers, clocks and the end of the process.
#include "system.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// The error numbers that differ, as Linux's and Darwin's.
static const int error_pairs[][2] = {
    {EDEADLK, 11},   {EAGAIN, 35}, {ENOTSUP, 45}, {ETIMEDOUT, 60}, {ELOOP, 62},     {ENAMETOOLONG, 63},
    {ENOTEMPTY, 66}, {ENOLCK, 77}, {ENOSYS, 78},  {EOVERFLOW, 84}, {ECANCELED, 89}, {EILSEQ, 92},
};

static int translate_error(int error, bool to_darwin) {
  for (size_t index = 0; index < COUNT(error_pairs); index++)
    if (error_pairs[index][!to_darwin] == error) return error_pairs[index][to_darwin];
  return error;
}

int darwin_error(int linux_error) { return translate_error(linux_error, true); }

// Takes over whatever glibc has reported since the last look, so that forwarded functions need no wrapper.
DEFINE(int *, __error) {
  static thread_local int error;
  if (errno) error = darwin_error(errno);
  errno = 0;
  return &error;
}

DEFINE(char *, strerror, int error) { return strerror(translate_error(error, false)); }
DEFINE(void, perror, const char *context) { fprintf(stderr, "%s: %s\n", context, darwin_strerror(*darwin___error())); }

DEFINE(int, strerror_r, int error, char *text, size_t size) {
  return (size_t)snprintf(text, size, "%s", darwin_strerror(error)) < size ? 0 : ERANGE;
}

DEFINE(int, clock_gettime, int clock, struct timespec *time) {
  enum { REALTIME = 0, PROCESS_TIME = 12, THREAD_TIME = 16 };
  return clock_gettime(clock == REALTIME       ? CLOCK_REALTIME
                       : clock == PROCESS_TIME ? CLOCK_PROCESS_CPUTIME_ID
                       : clock == THREAD_TIME  ? CLOCK_THREAD_CPUTIME_ID
                                               : CLOCK_MONOTONIC,
                       time);
}

EXPORT(mach_absolute_time, monotonic_nanoseconds);
uint64_t monotonic_nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ul + time.tv_nsec;
}

DEFINE(int, mach_timebase_info, uint32_t ratio[2]) {
  ratio[0] = ratio[1] = 1;
  return 0;
}

int __cxa_atexit(void (*function)(void *), void *argument, void *owner);
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *owner);
EXPORT(atexit, atexit);
EXPORT(pthread_atfork, pthread_atfork);
EXPORT(__cxa_atexit, __cxa_atexit);

DEFINE(void, _tlv_atexit, void (*function)(void *), void *argument) {
  __cxa_thread_atexit_impl(function, argument, &program_argc);
}

DEFINE(void, __assert_rtn, const char *function, const char *file, int line, const char *condition) {
  fprintf(stderr, "Assertion failed: (%s), function %s, file %s, line %d.\n", condition, function, file, line);
  abort();
}

static const uintptr_t stack_guard = 0x5f3c9a17e2b4d600;
EXPORT(__stack_chk_guard, stack_guard);

DEFINE(void, __stack_chk_fail) {
  fputs("stack buffer overflow\n", stderr);
  abort();
}

DEFINE(void, sys_icache_invalidate, char *start, size_t length) { __builtin___clear_cache(start, start + length); }
