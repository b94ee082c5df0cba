// Signals and child processes, whose numbers, masks and structures differ.
#include "system.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

// Linux's signals, in the order of Darwin's numbers.
static const int host_signals[32] = {
    0,       SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP,   SIGABRT, SIGSTKFLT, SIGFPE,  SIGKILL, SIGBUS,
    SIGSEGV, SIGSYS,  SIGPIPE, SIGALRM, SIGTERM, SIGURG,    SIGSTOP, SIGTSTP,   SIGCONT, SIGCHLD, SIGTTIN,
    SIGTTOU, SIGIO,   SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGWINCH, SIGPWR,   SIGUSR1, SIGUSR2,
};

static int host_signal(unsigned number) { return number < COUNT(host_signals) ? host_signals[number] : -1; }

static int darwin_number(int host) {
  for (size_t number = 1; number < COUNT(host_signals); number++)
    if (host_signals[number] == host) return number;
  return 0;
}

typedef uint32_t Mask;

static sigset_t host_mask(Mask mask) {
  sigset_t host;
  sigemptyset(&host);
  for (size_t number = 1; number < COUNT(host_signals); number++)
    if (mask >> (number - 1) & 1) sigaddset(&host, host_signals[number]);
  return host;
}

DEFINE(int, sigemptyset, Mask *mask) { return *mask = 0; }
DEFINE(int, sigfillset, Mask *mask) { return *mask = -1, 0; }
DEFINE(int, sigaddset, Mask *mask, int number) { return *mask |= 1u << (number - 1), 0; }

DEFINE(int, pthread_sigmask, int how, const Mask *mask, Mask *previous) {
  sigset_t host = host_mask(mask ? *mask : 0), before;
  int error = pthread_sigmask(how - 1, mask ? &host : nullptr, &before);
  if (error || !previous) return error;
  *previous = 0;
  for (size_t number = 1; number < COUNT(host_signals); number++)
    if (sigismember(&before, host_signals[number])) darwin_sigaddset(previous, number);
  return 0;
}

DEFINE(int, sigprocmask, int how, const Mask *mask, Mask *previous) {
  return (errno = darwin_pthread_sigmask(how, mask, previous)) ? -1 : 0;
}

typedef struct {
  int number, error, code, process, user, status;
  void *address, *unused[9];
} Information;

typedef struct {
  sighandler_t handler;
  Mask mask;
  int flags;
} Action;

enum { RESTART = 0x2, RESET_HANDLER = 0x4 };

static Action actions[COUNT(host_signals)];

// Handlers get no context.
static void deliver(int host, siginfo_t *details, void *context) {
  int number = darwin_number(host);
  void (*handler)(int, Information *, void *) = (void *)actions[number].handler;
  if (actions[number].flags & RESET_HANDLER) actions[number] = (Action){};
  handler(number, &(Information){number, .process = details->si_pid, .address = details->si_addr}, nullptr);
}

DEFINE(int, sigaction, unsigned number, const Action *action, Action *previous) {
  if (number == 0 || number >= COUNT(host_signals)) return errno = EINVAL, -1;
  Action before = actions[number];
  if (action) {
    actions[number] = *action;
    // The signal stays unblocked, so that a handler can leave by longjmp.
    struct sigaction host = {.sa_flags = SA_NODEFER | SA_ONSTACK | SA_SIGINFO};
    host.sa_flags |= (action->flags & RESTART ? SA_RESTART : 0) | (action->flags & RESET_HANDLER ? SA_RESETHAND : 0);
    host.sa_handler = action->handler == SIG_DFL || action->handler == SIG_IGN ? action->handler : (sighandler_t)deliver;
    if (sigaction(host_signals[number], &host, nullptr)) return -1;
    if (action->handler == SIG_DFL) report_crash(host_signals[number]);
  }
  if (previous) *previous = before;
  return 0;
}

DEFINE(sighandler_t, signal, unsigned number, sighandler_t handler) {
  Action previous;
  return darwin_sigaction(number, &(Action){handler, .flags = RESTART}, &previous) ? SIG_ERR : previous.handler;
}

typedef struct {
  void *start;
  size_t size;
  int flags;
} Stack;

// The runner's own stack for crash reports is hidden from the program.
DEFINE(int, sigaltstack, const Stack *stack, Stack *previous) {
  enum { DISABLE = 0x4 };
  static thread_local Stack current = {.flags = DISABLE};
  if (stack && sigaltstack(&(stack_t){stack->start, stack->flags & DISABLE ? SS_DISABLE : 0, stack->size}, nullptr))
    return -1;
  Stack before = current;
  if (stack) current = *stack;
  if (previous) *previous = before;
  return 0;
}

DEFINE(int, raise, unsigned number) { return raise(host_signal(number)); }
DEFINE(int, kill, pid_t process, unsigned number) { return kill(process, host_signal(number)); }

DEFINE(pid_t, waitpid, pid_t process, int *status, int options) {
  process = waitpid(process, status, options);
  if (process > 0 && status && WIFSIGNALED(*status)) *status = darwin_number(WTERMSIG(*status));
  return process;
}

// Darwin's objects are pointers. A child is a Linux program.
typedef posix_spawn_file_actions_t *FileActions;
typedef posix_spawnattr_t *Attributes;

DEFINE(int, posix_spawn_file_actions_init, FileActions *files) {
  return posix_spawn_file_actions_init(*files = malloc(sizeof **files));
}

DEFINE(int, posix_spawn_file_actions_destroy, FileActions *files) {
  posix_spawn_file_actions_destroy(*files);
  free(*files);
  return 0;
}

DEFINE(int, posix_spawn_file_actions_adddup2, FileActions *files, int from, int to) {
  return posix_spawn_file_actions_adddup2(*files, from, to);
}

DEFINE(int, posix_spawn_file_actions_addchdir_np, FileActions *files, const char *path) {
  return posix_spawn_file_actions_addchdir_np(*files, path);
}

DEFINE(int, posix_spawnattr_init, Attributes *attributes) {
  return posix_spawnattr_init(*attributes = malloc(sizeof **attributes));
}

DEFINE(int, posix_spawnattr_destroy, Attributes *attributes) { return free(*attributes), 0; }

DEFINE(int, posix_spawnattr_setflags, Attributes *attributes, short flags) {
  return posix_spawnattr_setflags(*attributes, flags);
}

DEFINE(int, posix_spawnattr_setsigdefault, Attributes *attributes, const Mask *mask) {
  sigset_t host = host_mask(*mask);
  return posix_spawnattr_setsigdefault(*attributes, &host);
}

DEFINE(int, posix_spawnp, pid_t *process, const char *name, FileActions *files, Attributes *attributes, char **argv,
       char **environment) {
  return darwin_error(
      posix_spawnp(process, name, files ? *files : nullptr, attributes ? *attributes : nullptr, argv, environment));
}
