// Looks into classes and changes them at run time.
#include "internal.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

extern const uintptr_t _objc_empty_cache[];

PUBLIC Selector method_getName(Method *method) { return method->name; }
PUBLIC const char *method_getTypeEncoding(Method *method) { return method ? method->types : nullptr; }
PUBLIC Implementation method_getImplementation(Method *method) { return method->implementation; }
PUBLIC signed char sel_isEqual(Selector left, Selector right) { return left == right; }
PUBLIC const char *object_getClassName(Object *object) { return object ? object_getClass(object)->data->name : "nil"; }
PUBLIC int objc_getClassList(Class **buffer, int capacity) { return list_classes(buffer, buffer ? capacity : 0); }

PUBLIC Class *object_setClass(Object *object, Class *class) {
  Class *previous = object->class;
  object->class = class;
  return previous;
}

PUBLIC void objc_setForwardHandler(Implementation plain, Implementation for_structures) {
  forward_handlers[0] = plain;
  forward_handlers[1] = for_structures;
}

// The list ends with a null pointer.
PUBLIC Method **class_copyMethodList(Class *class, unsigned *result_count) {
  unsigned count = 0;
  Method **list = nullptr;
  for (Extension *extension = class->state->extensions; extension; extension = extension->next) {
    for (size_t index = 0; index < extension->method_count; index++) {
      list = realloc(list, (count + 2) * sizeof *list);
      list[count++] = extension->methods + index;
      list[count] = nullptr;
    }
  }
  if (result_count) *result_count = count;
  return list;
}

PUBLIC signed char class_addMethod(Class *class, Selector selector, Implementation method, const char *types) {
  if (own_method(class, selector)) return false;
  struct {
    List header;
    Method method;
  } list = {{sizeof(Method), 1}, {selector, strdup(types ?: ""), method}};
  extend(class->state, &list.header, nullptr);
  return true;
}

PUBLIC Implementation class_replaceMethod(Class *class, Selector selector, Implementation method, const char *types) {
  if (class_addMethod(class, selector, method, types)) return nullptr;
  return __atomic_exchange_n(&own_method(class, selector)->implementation, method, __ATOMIC_SEQ_CST);
}

// Makes a class without variables of its own, in memory that the caller provides.
PUBLIC Class *objc_initializeClassPair(Class *superclass, const char *name, Class *class, Class *metaclass) {
  ClassData *data = calloc(1, sizeof *data);
  data->name = strdup(name);
  *metaclass = (Class){superclass->metaclass->metaclass, superclass->metaclass, _objc_empty_cache, nullptr, data};
  *class = (Class){metaclass, superclass, _objc_empty_cache, nullptr, data};
  realize(class);
  return class;
}

PUBLIC void objc_registerClassPair(Class *class) { register_class(class); }

// Associated objects

enum { RETAINS = 1, COPIES = 2, IS_ATOMIC = 0x100 };

typedef struct Association {
  struct Association *next;
  Object *owner, *value;
  const void *key;
  uintptr_t policy;
} Association;

static Association *associations;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER;

// Gives the link to the first of the owner's associations that has this key, or any key if `key` is null.
static Association **find(Object *owner, const void **key) {
  Association **link = &associations;
  while (*link && ((*link)->owner != owner || (key && (*link)->key != *key))) link = &(*link)->next;
  return link;
}

static bool remove_association(Object *owner, const void **key) {
  pthread_mutex_lock(&lock);
  Association **link = find(owner, key), *found = *link;
  if (found) *link = found->next;
  pthread_mutex_unlock(&lock);
  if (!found) return false;
  if (found->policy & RETAINS) objc_release(found->value);
  free(found);
  return true;
}

void objc_removeAssociatedObjects(Object *owner) {
  while (remove_association(owner, nullptr)) {}
}

PUBLIC void objc_setAssociatedObject(Object *owner, const void *key, Object *value, uintptr_t policy) {
  value = policy & COPIES ? SEND(value, "copy") : policy & RETAINS ? objc_retain(value) : value;
  remove_association(owner, &key);
  Association *added = malloc(sizeof *added);
  pthread_mutex_lock(&lock);
  *added = (Association){associations, owner, value, key, policy};
  associations = added;
  pthread_mutex_unlock(&lock);
}

PUBLIC Object *objc_getAssociatedObject(Object *owner, const void *key) {
  pthread_mutex_lock(&lock);
  Association *found = *find(owner, &key);
  Object *value = found ? found->value : nullptr;
  if (found && found->policy & IS_ATOMIC) objc_autorelease(objc_retain(value));
  pthread_mutex_unlock(&lock);
  return value;
}
