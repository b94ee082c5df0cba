// File descriptors, folders and mappings, whose flags and structures differ.
#include "architecture.h"
#include "system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  int darwin, host;
} Flag;

static int translate_flags(int flags, const Flag *table, size_t count, bool to_host) {
  int result = 0;
  for (const Flag *flag = table; flag < table + count; flag++)
    if (flags & (to_host ? flag->darwin : flag->host)) result |= to_host ? flag->host : flag->darwin;
  return result;
}

#define HOST_FLAGS(flags, table) translate_flags(flags, table, COUNT(table), true)

static const Flag open_flags[] = {
    {0x1, O_WRONLY},  {0x2, O_RDWR},    {0x4, O_NONBLOCK}, {0x8, O_APPEND},         {0x100, O_NOFOLLOW},
    {0x200, O_CREAT}, {0x400, O_TRUNC}, {0x800, O_EXCL},   {0x100000, O_DIRECTORY}, {0x1000000, O_CLOEXEC},
};
static const Flag at_flags[] = {{0x20, AT_SYMLINK_NOFOLLOW}, {0x40, AT_SYMLINK_FOLLOW}, {0x80, AT_REMOVEDIR}};

static int host_folder(int folder) { return folder == -2 ? AT_FDCWD : folder; }

// The first variable argument of the enclosing function, which is garbage if there is none.
#define VARIABLE_ARGUMENT()                                                                                            \
  ({                                                                                                                   \
    va_list list;                                                                                                      \
    START_ARGUMENTS(list);                                                                                             \
    intptr_t value = va_arg(list, intptr_t);                                                                           \
    va_end(list);                                                                                                      \
    value;                                                                                                             \
  })

DEFINE(int, open, const char *path, int flags, ...) {
  return open(path, HOST_FLAGS(flags, open_flags), (mode_t)VARIABLE_ARGUMENT());
}

DEFINE(int, openat, int folder, const char *path, int flags, ...) {
  return openat(host_folder(folder), path, HOST_FLAGS(flags, open_flags), (mode_t)VARIABLE_ARGUMENT());
}

DEFINE(int, unlinkat, int folder, const char *path, int flags) {
  return unlinkat(host_folder(folder), path, HOST_FLAGS(flags, at_flags));
}

DEFINE(int, linkat, int folder, const char *path, int new_folder, const char *new_path, int flags) {
  return linkat(host_folder(folder), path, host_folder(new_folder), new_path, HOST_FLAGS(flags, at_flags));
}

DEFINE(int, utimensat, int folder, const char *path, const struct timespec *times, int flags) {
  struct timespec host[2] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_NOW}};
  for (size_t index = 0; times && index < COUNT(host); index++) {
    host[index] = times[index];
    if (host[index].tv_nsec < 0) host[index].tv_nsec = host[index].tv_nsec == -1 ? UTIME_NOW : UTIME_OMIT;
  }
  return utimensat(host_folder(folder), path, host, HOST_FLAGS(flags, at_flags));
}

DEFINE(int, fcntl, int descriptor, int command, ...) {
  enum { DUPLICATE, GET_DESCRIPTOR, SET_DESCRIPTOR, GET_FLAGS, SET_FLAGS, FULL_SYNC = 51, DUPLICATE_CLOSING = 67 };
  int argument = VARIABLE_ARGUMENT(), flags;
  switch (command) {
  case DUPLICATE: return fcntl(descriptor, F_DUPFD, argument);
  case DUPLICATE_CLOSING: return fcntl(descriptor, F_DUPFD_CLOEXEC, argument);
  case GET_DESCRIPTOR: return fcntl(descriptor, F_GETFD);
  case SET_DESCRIPTOR: return fcntl(descriptor, F_SETFD, argument);
  case SET_FLAGS: return fcntl(descriptor, F_SETFL, HOST_FLAGS(argument, open_flags));
  case FULL_SYNC: return fsync(descriptor);
  case GET_FLAGS:
    flags = fcntl(descriptor, F_GETFL);
    return flags < 0 ? flags : translate_flags(flags, open_flags, COUNT(open_flags), false);
  default: return errno = EINVAL, -1;
  }
}

DEFINE(int, ioctl, int descriptor, uint32_t request, ...) {
  static const Flag requests[] = {
      {0x20006601, FIOCLEX}, {0x8004667e, FIONBIO}, {0x4004667f, FIONREAD}, {0x40087468, TIOCGWINSZ}};
  for (const Flag *known = requests; known < requests + COUNT(requests); known++)
    if (known->darwin == (int)request) return ioctl(descriptor, known->host, VARIABLE_ARGUMENT());
  return errno = ENOTTY, -1;
}

DEFINE(int, poll, struct pollfd *descriptors, unsigned count, int timeout) { return poll(descriptors, count, timeout); }

DEFINE(void *, mmap, void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
  static const Flag table[] = {
      {0x1, MAP_SHARED}, {0x2, MAP_PRIVATE}, {0x10, MAP_FIXED}, {0x40, MAP_NORESERVE}, {0x1000, MAP_ANONYMOUS}};
  return mmap(address, size, protection, HOST_FLAGS(flags, table), descriptor, offset);
}

// On macOS no advice is sure to change what memory holds.
DEFINE(int, madvise, void *address, size_t size, int advice) { return 0; }
EXPORT(posix_madvise, darwin_madvise);

typedef struct {
  int32_t device;
  uint16_t mode, links;
  uint64_t inode;
  uint32_t user, group;
  int32_t special_device;
  struct timespec accessed, modified, changed, born;
  int64_t size, blocks;
  int32_t block_size, unused[7];
} Status;

static int convert_status(int result, const struct stat *host, Status *status) {
  if (result == 0)
    *status = (Status){host->st_dev,  host->st_mode, host->st_nlink,  host->st_ino,    host->st_uid,
                       host->st_gid,  host->st_rdev, host->st_atim,   host->st_mtim,   host->st_ctim,
                       host->st_ctim, host->st_size, host->st_blocks, host->st_blksize};
  return result;
}

#define STATUS_FUNCTION(name, Subject)                                                                                 \
  DEFINE(int, name, Subject subject, Status *status) {                                                                 \
    struct stat host;                                                                                                  \
    return convert_status(name(subject, &host), &host, status);                                                        \
  }

STATUS_FUNCTION(stat, const char *)
STATUS_FUNCTION(lstat, const char *)
STATUS_FUNCTION(fstat, int)

DEFINE(int, fstatat, int folder, const char *path, Status *status, int flags) {
  struct stat host;
  return convert_status(fstatat(host_folder(folder), path, &host, HOST_FLAGS(flags, at_flags)), &host, status);
}

typedef struct {
  uint64_t inode, position;
  uint16_t size, name_length;
  uint8_t type;
  char name[1024];
} Entry;

typedef struct {
  DIR *host;
  Entry entry;
} Folder;

static Folder *wrap(DIR *host) {
  if (!host) return nullptr;
  Folder *folder = malloc(sizeof *folder);
  folder->host = host;
  return folder;
}

DEFINE(Folder *, opendir, const char *path) { return wrap(opendir(path)); }
DEFINE(Folder *, fdopendir, int descriptor) { return wrap(fdopendir(descriptor)); }
DEFINE(int, dirfd, Folder *folder) { return dirfd(folder->host); }
DEFINE(void, rewinddir, Folder *folder) { rewinddir(folder->host); }

DEFINE(int, closedir, Folder *folder) {
  int result = closedir(folder->host);
  free(folder);
  return result;
}

DEFINE(Entry *, readdir, Folder *folder) {
  const struct dirent *host = readdir(folder->host);
  if (!host) return nullptr;
  folder->entry = (Entry){host->d_ino, host->d_off, sizeof(Entry), strlen(host->d_name), host->d_type};
  strcpy(folder->entry.name, host->d_name);
  return &folder->entry;
}

DEFINE(int, readdir_r, Folder *folder, Entry *entry, Entry **result) {
  errno = 0;
  *result = darwin_readdir(folder) ? memcpy(entry, &folder->entry, sizeof *entry) : nullptr;
  return darwin_error(errno);
}
