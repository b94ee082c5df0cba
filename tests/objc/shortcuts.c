// Functions that compilers call in place of common messages and statements.
#include "internal.h"

#include <pthread.h>

PUBLIC void *objc_alloc(Class *class) { return SEND(class, "alloc"); }
PUBLIC void *objc_allocWithZone(Class *class) { return SEND(class, "allocWithZone:", nullptr); }
PUBLIC void *objc_alloc_init(Class *class) { return SEND(objc_alloc(class), "init"); }
PUBLIC void *objc_opt_new(Class *class) { return SEND(class, "new"); }
PUBLIC void *objc_opt_self(Object *object) { return SEND(object, "self"); }
PUBLIC void *objc_opt_class(Object *object) { return SEND(object, "class"); }
PUBLIC signed char objc_opt_isKindOfClass(Object *object, Class *class) {
  return (uintptr_t)SEND(object, "isKindOfClass:", class) & 1;
}

static void (*mutation_handler)(Object *);
PUBLIC void objc_setEnumerationMutationHandler(void (*handler)(Object *)) { mutation_handler = handler; }

PUBLIC void objc_enumerationMutation(Object *collection) {
  if (!mutation_handler) fatal("a collection changed while it was enumerated");
  mutation_handler(collection);
}

// One lock for every object is enough for tests.
static pthread_mutex_t synchronized = PTHREAD_RECURSIVE_MUTEX_INITIALIZER;
PUBLIC int objc_sync_enter(Object *object) { return pthread_mutex_lock(&synchronized); }
PUBLIC int objc_sync_exit(Object *object) { return pthread_mutex_unlock(&synchronized); }
