// Decides what each of libSystem's names stands for.
#include "architecture.h"
#include "system.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

extern const Export __start_darwin_exports[], __stop_darwin_exports[];

// What glibc implements with Darwin's types, constants and behaviour. Each name is between two blanks.
static const char forwarded[] =
    " malloc calloc realloc free aligned_alloc posix_memalign valloc munmap mprotect"
    " memchr memcmp memcpy memmove memset memccpy memmem bcmp bcopy bzero ffs ffsl ffsll"
    " strlen strnlen strcmp strncmp strcasecmp strncasecmp strcoll strxfrm strcpy strncpy stpcpy stpncpy strcat"
    " strncat strchr strrchr strstr strspn strcspn strpbrk strtok strtok_r strsep strdup strndup"
    " __memcpy_chk __memmove_chk __memset_chk __strcpy_chk __strncpy_chk __stpcpy_chk __strcat_chk __strncat_chk"
    " atoi atol atoll atof strtol strtoll strtoul strtoull strtod strtof strtoimax strtoumax strtold"
    " abs labs llabs div ldiv lldiv qsort bsearch rand srand random srandom arc4random arc4random_buf"
    " isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit tolower toupper"
    " wcslen wcscmp wcscoll wcsxfrm wmemchr wmemcmp wmemcpy wmemset wcstol wcstoll wcstoul wcstoull wcstod wcstof"
    " btowc wctob mbrlen mbrtowc mbtowc mbsrtowcs mbsnrtowcs wcrtomb wcsnrtombs localeconv"
    " puts putchar getchar"
    " read write pread pwrite close lseek dup dup2 pipe fsync ftruncate access unlink remove rename mkdir rmdir chdir"
    " getcwd readlink realpath mkstemp isatty fchmod fchown readv writev chmod umask link symlink truncate flock mkdtemp"
    " getppid getgid getegid gethostname getentropy getrusage execv execvp alarm pause tzset timegm ctime asctime"
    " fegetround fesetround feclearexcept fetestexcept feraiseexcept arc4random_uniform strcasestr drand48 srand48"
    " getopt getopt_long optarg optind opterr optopt"
    " exit _exit _Exit abort getenv setenv unsetenv environ getpid getuid geteuid getpagesize fork system"
    " time clock difftime gettimeofday gmtime gmtime_r localtime localtime_r mktime strftime sleep usleep nanosleep"
    " sched_yield pthread_join pthread_detach pthread_exit pthread_self pthread_equal"
    " pthread_attr_init pthread_attr_destroy pthread_attr_setstacksize pthread_attr_getstacksize"
    " pthread_attr_getschedpolicy pthread_attr_getschedparam sched_get_priority_min sched_get_priority_max mlock munlock"
    " pthread_getspecific pthread_setspecific pthread_key_delete pthread_mutexattr_init pthread_mutexattr_destroy ";

// The same for the mathematical functions, each of which also has forms that end in `f` and `l`.
static const char forwarded_mathematics[] =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs fdim floor fma"
    " fmax fmin fmod frexp hypot ilogb ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan"
    " nearbyint nextafter pow remainder remquo rint round scalbn sin sinh sqrt tan tanh tgamma trunc cabs cexp csqrt ";

// Whether `text` has the first `length` characters of `word` between two of `separators`.
static bool has_word(Bytes text, const char *word, size_t length, const char *separators) {
  for (const uint8_t *found = text.start; (found = memmem(found + 1, text.end - found - 2, word, length));)
    if (strchr(separators, found[-1]) && strchr(separators, found[length])) return true;
  return false;
}

#define LISTS(list, word, length)                                                                                      \
  has_word((Bytes){(const uint8_t *)list, (const uint8_t *)list + sizeof list}, word, length, " ")

static void *find_forwarded(const char *name) {
  size_t length = strlen(name);
  if (length == 0) return nullptr;
  // Only the C locale exists, so the trailing argument of a function like `strtod_l` does not matter.
  if (length > 2 && !strcmp(name + length - 2, "_l") && LISTS(forwarded, name, length - 2))
    return find_forwarded(strndupa(name, length - 2));
  if (!TARGET_HAS_LONG_DOUBLE) {
    if (!strcmp(name, "strtold")) return dlsym(RTLD_DEFAULT, "strtod");
    if (length > 1 && name[length - 1] == 'l' && LISTS(forwarded_mathematics, name, length - 1))
      return dlsym(RTLD_DEFAULT, strndupa(name, length - 1));
  }
  bool is_listed = LISTS(forwarded, name, length) || LISTS(forwarded_mathematics, name, length) ||
                   (length > 1 && strchr("fl", name[length - 1]) && LISTS(forwarded_mathematics, name, length - 1));
  return is_listed ? dlsym(RTLD_DEFAULT, name) : nullptr;
}

static bool is_in_real_library(const char *name) {
  static Bytes stub;
  if (!stub.start) {
    char path[4096];
    snprintf(path, sizeof path, "%s/../../" SDK "/usr/lib/libSystem.tbd", runtime_root);
    stub = map_file(path);
    REQUIRE(&system_image, stub.start, "cannot read %s", path);
  }
  return has_word(stub, name, strlen(name), " ',\n");
}

bool find_system_symbol(const char *name, uintptr_t *address) {
  for (const Export *export = __start_darwin_exports; export < __stop_darwin_exports; export++) {
    if (!strcmp(export->name, name)) {
      *address = (uintptr_t)export->address;
      return true;
    }
  }
  if (*name == '_' && (*address = (uintptr_t)find_forwarded(name + 1))) return true;
  if (!is_in_real_library(name)) return false;
  // Variants such as `_stat$INODE64` and `_close$NOCANCEL` are the only forms that we have.
  const char *variant = strchr(name, '$');
  if (variant && find_system_symbol(strndupa(name, variant - name), address)) return true;
  bool is_unwinder = !strncmp(name, "__Unwind_", 9) || !strncmp(name, "_unw_", 5) || strstr(name, "_personality_");
  if (is_unwinder && find_export(load_library("/usr/lib/system/libunwind.dylib", images[0]), name, address))
    return true;
  *address = unimplemented_symbol(name);
  return true;
}
