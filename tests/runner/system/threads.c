// Locks and other pthread objects, whose layouts and static initializers differ.
#include "system.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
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
