// Threads, locks and other pthread objects, whose layouts and static initializers differ.
#include "architecture.h"
#include "system.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Darwin's objects are a signature followed by zeros, and glibc's start as zeros.
typedef struct { long signature; pthread_mutex_t host; } Mutex;
typedef struct { long signature; pthread_rwlock_t host; } ReadWriteLock;
typedef struct { long signature; pthread_once_t host; } Once;
// glibc's condition variable does not fit.
typedef struct { long signature; atomic_uint generation; } Condition;

static pthread_mutex_t *host_mutex(Mutex *mutex) {
  enum { ERRORCHECK_SIGNATURE = 0x32aaaba1, RECURSIVE_SIGNATURE = 0x32aaaba2 };
  if (mutex->signature == RECURSIVE_SIGNATURE) mutex->host.__data.__kind = PTHREAD_MUTEX_RECURSIVE;
  if (mutex->signature == ERRORCHECK_SIGNATURE) mutex->host.__data.__kind = PTHREAD_MUTEX_ERRORCHECK;
  return &mutex->host;
}

DEFINE(int, pthread_mutex_init, Mutex *mutex, const pthread_mutexattr_t *attributes) {
  mutex->signature = 0;
  return pthread_mutex_init(&mutex->host, attributes);
}

DEFINE(int, pthread_mutexattr_settype, pthread_mutexattr_t *attributes, int type) {
  static const int types[] = {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_RECURSIVE};
  return (size_t)type < COUNT(types) ? pthread_mutexattr_settype(attributes, types[type]) : EINVAL;
}

#define MUTEX_FUNCTION(name) DEFINE(int, name, Mutex *mutex) { return darwin_error(name(host_mutex(mutex))); }
MUTEX_FUNCTION(pthread_mutex_lock)
MUTEX_FUNCTION(pthread_mutex_trylock)
MUTEX_FUNCTION(pthread_mutex_unlock)
MUTEX_FUNCTION(pthread_mutex_destroy)

DEFINE(int, pthread_rwlock_init, ReadWriteLock *lock) { return pthread_rwlock_init(&lock->host, nullptr); }

#define LOCK_FUNCTION(name) DEFINE(int, name, ReadWriteLock *lock) { return darwin_error(name(&lock->host)); }
LOCK_FUNCTION(pthread_rwlock_rdlock)
LOCK_FUNCTION(pthread_rwlock_wrlock)
LOCK_FUNCTION(pthread_rwlock_tryrdlock)
LOCK_FUNCTION(pthread_rwlock_trywrlock)
LOCK_FUNCTION(pthread_rwlock_unlock)
LOCK_FUNCTION(pthread_rwlock_destroy)

DEFINE(int, pthread_cond_init, Condition *condition) {
  *condition = (Condition){};
  return 0;
}

DEFINE(int, pthread_cond_destroy, Condition *condition) { return 0; }

DEFINE(int, pthread_cond_broadcast, Condition *condition) {
  condition->generation++;
  syscall(SYS_futex, &condition->generation, FUTEX_WAKE_PRIVATE, INT32_MAX);
  return 0;
}
// Waking too many waiters is allowed.
EXPORT(pthread_cond_signal, darwin_pthread_cond_broadcast);

DEFINE(int, pthread_cond_timedwait, Condition *condition, Mutex *mutex, const struct timespec *deadline) {
  unsigned generation = condition->generation;
  int earlier_error = errno;
  pthread_mutex_unlock(&mutex->host);
  long result = syscall(SYS_futex, &condition->generation, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME,
                        generation, deadline, nullptr, FUTEX_BITSET_MATCH_ANY);
  bool has_timed_out = result < 0 && errno == ETIMEDOUT;
  errno = earlier_error;
  pthread_mutex_lock(&mutex->host);
  return has_timed_out ? darwin_error(ETIMEDOUT) : 0;
}

DEFINE(int, pthread_cond_wait, Condition *condition, Mutex *mutex) {
  return darwin_pthread_cond_timedwait(condition, mutex, nullptr);
}

DEFINE(int, pthread_once, Once *once, void (*function)(void)) { return pthread_once(&once->host, function); }

DEFINE(int, pthread_key_create, unsigned long *key, void (*destructor)(void *)) {
  pthread_key_t host;
  int error = pthread_key_create(&host, destructor);
  *key = host;
  return darwin_error(error);
}

// libc++abi uses this only to tell threads apart, and only asks about the current one.
DEFINE(unsigned, pthread_mach_thread_np, pthread_t thread) { return gettid(); }

DEFINE(void, dispatch_once_f, atomic_long *state, void *context, void (*function)(void *)) {
  static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  pthread_mutex_lock(&lock);
  if (*state == 0) function(context);
  *state = -1;
  pthread_mutex_unlock(&lock);
}

// A block's third word is its function.
DEFINE(void, dispatch_once, atomic_long *state, void **block) { darwin_dispatch_once_f(state, block, block[2]); }

DEFINE(void, os_unfair_lock_lock, atomic_uint *lock) {
  while (atomic_exchange(lock, 1)) sched_yield();
}

DEFINE(bool, os_unfair_lock_trylock, atomic_uint *lock) { return !atomic_exchange(lock, 1); }
DEFINE(void, os_unfair_lock_unlock, atomic_uint *lock) { *lock = 0; }

// Semaphores are the only objects of libdispatch here, and its times are nanoseconds of the monotonic clock.
enum : uint64_t { NOW = 0, FOREVER = UINT64_MAX };

DEFINE(uint64_t, dispatch_time, uint64_t start, int64_t delay) {
  return start == FOREVER ? FOREVER : (start == NOW ? monotonic_nanoseconds() : start) + delay;
}

DEFINE(sem_t *, dispatch_semaphore_create, long count) {
  sem_t *semaphore = malloc(sizeof *semaphore);
  sem_init(semaphore, false, count);
  return semaphore;
}

EXPORT(dispatch_release, free);
DEFINE(long, dispatch_semaphore_signal, sem_t *semaphore) { return sem_post(semaphore); }

DEFINE(long, dispatch_semaphore_wait, sem_t *semaphore, uint64_t deadline) {
  struct timespec time = {deadline / 1000000000, deadline % 1000000000};
  int earlier_error = errno;
  int result = TEMP_FAILURE_RETRY(sem_clockwait(semaphore, CLOCK_MONOTONIC, &time));
  errno = earlier_error;
  return result;
}

typedef struct {
  void *(*function)(void *), *argument;
} Start;

static void *start_thread(void *allocated) {
  Start start = *(Start *)allocated;
  free(allocated);
  set_up_thread_slots();
  return start.function(start.argument);
}

DEFINE(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *function, void *argument) {
  Start *start = malloc(sizeof *start);
  *start = (Start){function, argument};
  return darwin_error(pthread_create(thread, attributes, start_thread, start));
}

DEFINE(int, pthread_attr_setdetachstate, pthread_attr_t *attributes, int state) {
  return pthread_attr_setdetachstate(attributes, state - 1);
}

// Scheduling is left to Linux.
DEFINE(int, pthread_attr_setinheritsched, pthread_attr_t *attributes, int inherits) { return 0; }
DEFINE(int, pthread_attr_setschedparam, pthread_attr_t *attributes, const void *parameters) { return 0; }

static pthread_t first_thread;
[[gnu::constructor]] static void note_first_thread(void) { first_thread = pthread_self(); }

static size_t find_stack(pthread_t thread, void **bottom) {
  pthread_attr_t attributes;
  size_t size = 8 << 20;
  // glibc cannot find the first stack under qemu. It ends just above the arguments.
  if (thread == first_thread) {
    *bottom = __builtin_align_up((char *)program_argv, TARGET_PAGE_SIZE) - (size -= 1 << 18);
    return size;
  }
  pthread_getattr_np(thread, &attributes);
  pthread_attr_getstack(&attributes, bottom, &size);
  pthread_attr_destroy(&attributes);
  return size;
}

DEFINE(size_t, pthread_get_stacksize_np, pthread_t thread) { return find_stack(thread, &(void *){}); }

DEFINE(char *, pthread_get_stackaddr_np, pthread_t thread) {
  void *bottom;
  size_t size = find_stack(thread, &bottom);
  return (char *)bottom + size;
}

// Linux takes shorter names.
DEFINE(int, pthread_setname_np, const char *name) { return pthread_setname_np(pthread_self(), strndupa(name, 15)); }
DEFINE(int, pthread_threadid_np, pthread_t thread, uint64_t *id) { return *id = thread ?: pthread_self(), 0; }
DEFINE(int, pthread_main_np) { return pthread_self() == first_thread; }
