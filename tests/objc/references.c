// Reference counts, autorelease pools, weak references and the hand-off of returned objects.
//
// With THINWELD_ARC_REPORT set, a line at exit counts the hand-offs taken and missed, and the objects still alive.
// A freed object keeps its memory, so that any later use of it is caught.
#include "internal.h"

#include <Block.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

// Precedes each object that the runtime allocates.
typedef struct {
  alignas(16) atomic_long references;
  bool is_deallocating;
} Prefix;

typedef struct {
  void **items;
  size_t count, capacity;
} Stack;

extern Class freed_class __asm__("_OBJC_CLASS_$_FreedObject");

static atomic_long taken, missed, alive;
static thread_local Stack pool;
// An object on its way to a caller that will take it, and one that has just gone to the pool instead.
static thread_local Object *handed_off, *pooled;
static Stack weak_locations;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER;

static void push(Stack *stack, void *item) {
  if (stack->count == stack->capacity)
    stack->items = realloc(stack->items, (stack->capacity = 2 * stack->capacity + 16) * sizeof item);
  stack->items[stack->count++] = item;
}

// Life and death

static Prefix *prefix_of(Object *object) { return (Prefix *)object - 1; }

static void call_own_method(Class *class, Object *object, const char *name) {
  void (*method)(Object *, Selector) = find_own_method(class, sel_registerName(name));
  if (method) method(object, sel_registerName(name));
}

static void construct(Class *class, Object *object) {
  if (class->superclass) construct(class->superclass, object);
  call_own_method(class, object, ".cxx_construct");
}

PUBLIC Object *objc_constructInstance(Class *class, Object *object) {
  object->class = class;
  construct(class, object);
  return object;
}

PUBLIC Object *class_createInstance(Class *class, size_t extra_size) {
  Prefix *prefix = calloc(1, sizeof *prefix + realize(class)->instance_size + extra_size);
  prefix->references = 1;
  alive++;
  return objc_constructInstance(class, (Object *)(prefix + 1));
}

static void clear_weak_references(Object *object) {
  pthread_mutex_lock(&lock);
  for (size_t index = 0; index < weak_locations.count; index++)
    if (*(Object **)weak_locations.items[index] == object) *(Object **)weak_locations.items[index] = nullptr;
  pthread_mutex_unlock(&lock);
}

PUBLIC Object *object_dispose(Object *object) {
  for (Class *class = object->class; class; class = class->superclass) call_own_method(class, object, ".cxx_destruct");
  objc_removeAssociatedObjects(object);
  object->class = &freed_class;
  alive--;
  return nullptr;
}

size_t count_references(Object *object) { return prefix_of(object)->references; }
void add_reference(Object *object) { prefix_of(object)->references++; }

void remove_reference(Object *object) {
  Prefix *prefix = prefix_of(object);
  if (--prefix->references > 0 || prefix->is_deallocating) return;
  prefix->is_deallocating = true;
  clear_weak_references(object);
  SEND(object, "dealloc");
}

void add_to_pool(Object *object) { push(&pool, object); }

// For root classes other than NSObject

PUBLIC Object *_objc_rootRetain(Object *object) { return add_reference(object), object; }
PUBLIC Object *_objc_rootAutorelease(Object *object) { return add_to_pool(object), object; }
PUBLIC void _objc_rootRelease(Object *object) { remove_reference(object); }
PUBLIC size_t _objc_rootRetainCount(Object *object) { return count_references(object); }
PUBLIC bool _objc_rootTryRetain(Object *object) { return !prefix_of(object)->is_deallocating && _objc_rootRetain(object); }

// Calls from compiled code

static Object *count_by_message(Object *object, const char *message) {
  if (handed_off) fatal("a hand-off was accepted but not completed");
  pooled = nullptr;
  if (object) SEND(object, message);
  return object;
}

Object *objc_retain(Object *object) { return count_by_message(object, "retain"); }
void objc_release(Object *object) { count_by_message(object, "release"); }
Object *objc_autorelease(Object *object) { return count_by_message(object, "autorelease"); }
PUBLIC Object *objc_retainAutorelease(Object *object) { return objc_autorelease(objc_retain(object)); }
PUBLIC Object *objc_retainBlock(Object *block) { return _Block_copy(block); }

PUBLIC void objc_storeStrong(Object **location, Object *object) {
  Object *previous = *location;
  if (object == previous) return;
  *location = objc_retain(object);
  objc_release(previous);
}

PUBLIC void *objc_autoreleasePoolPush(void) { return (void *)(pool.count + 1); }

PUBLIC void objc_autoreleasePoolPop(void *token) {
  while (pool.count >= (size_t)token) objc_release(pool.items[--pool.count]);
}

// Where the function that put its result in the pool returned to.
static thread_local const void *pooled_for;

static Object *give_to_caller(Object *object, const void *return_address) {
  if (object && accepts_hand_off(return_address)) return handed_off = object;
  pooled_for = return_address;
  return pooled = objc_autorelease(object);
}

// Hands `object` off after all, if it has just gone to the pool as the result of a call that returned to that address.
void take_back_from_pool(Object *object, const void *return_address) {
  if (pooled == object && pooled_for == return_address && pool.count > 0 && pool.items[pool.count - 1] == object)
    handed_off = pool.items[--pool.count];
}

// Whether the caller now owns `object`.
static bool take_from_callee(Object *object) {
  if (!object) return false;
  bool is_taken = handed_off == object;
  if (is_taken) handed_off = nullptr;
  taken += is_taken;
  missed += !is_taken && pooled == object;
  pooled = nullptr;
  return is_taken;
}

PUBLIC Object *objc_autoreleaseReturnValue(Object *object) {
  return give_to_caller(object, __builtin_return_address(0));
}

PUBLIC Object *objc_retainAutoreleaseReturnValue(Object *object) {
  return give_to_caller(objc_retain(object), __builtin_return_address(0));
}

Object *objc_retainAutoreleasedReturnValue(Object *object) {
  return take_from_callee(object) ? object : objc_retain(object);
}

Object *objc_unsafeClaimAutoreleasedReturnValue(Object *object) {
  if (take_from_callee(object)) objc_release(object);
  return object;
}

// Weak references

PUBLIC Object *objc_storeWeak(Object **location, Object *object) {
  pthread_mutex_lock(&lock);
  size_t index = 0;
  while (index < weak_locations.count && weak_locations.items[index] != location) index++;
  if (index < weak_locations.count) weak_locations.items[index] = weak_locations.items[--weak_locations.count];
  if (object) push(&weak_locations, location);
  *location = object;
  pthread_mutex_unlock(&lock);
  return object;
}

PUBLIC Object *objc_loadWeakRetained(Object **location) {
  pthread_mutex_lock(&lock);
  Object *object = objc_retain(*location);
  pthread_mutex_unlock(&lock);
  return object;
}

PUBLIC Object *objc_initWeak(Object **location, Object *object) { return objc_storeWeak(location, object); }
PUBLIC void objc_destroyWeak(Object **location) { objc_storeWeak(location, nullptr); }
PUBLIC Object *objc_loadWeak(Object **location) { return objc_autorelease(objc_loadWeakRetained(location)); }
PUBLIC void objc_copyWeak(Object **target, Object **source) { objc_storeWeak(target, *source); }

PUBLIC void objc_moveWeak(Object **target, Object **source) {
  objc_copyWeak(target, source);
  objc_destroyWeak(source);
}

// Properties

PUBLIC Object *objc_getProperty(char *self, Selector selector, ptrdiff_t offset, bool is_atomic) {
  Object **location = (Object **)(self + offset);
  return is_atomic ? give_to_caller(objc_loadWeakRetained(location), __builtin_return_address(0)) : *location;
}

PUBLIC void objc_setProperty(char *self, Selector selector, ptrdiff_t offset, Object *value, bool is_atomic,
                             bool copies) {
  value = copies ? SEND(value, "copy") : objc_retain(value);
  pthread_mutex_lock(&lock);
  Object **location = (Object **)(self + offset), *previous = *location;
  *location = value;
  pthread_mutex_unlock(&lock);
  objc_release(previous);
}

#define SETTER(kind, copies)                                                                                           \
  PUBLIC void objc_setProperty_##kind(char *self, Selector selector, Object *value, ptrdiff_t offset) {                \
    objc_setProperty(self, selector, offset, value, true, copies);                                                     \
  }
SETTER(atomic, false)
SETTER(nonatomic, false)
SETTER(atomic_copy, true)
SETTER(nonatomic_copy, true)

PUBLIC void objc_copyStruct(void *target, const void *source, size_t size) {
  pthread_mutex_lock(&lock);
  __builtin_memmove(target, source, size);
  pthread_mutex_unlock(&lock);
}

static void report(void) {
  // What waits in the outermost pool has not leaked.
  objc_autoreleasePoolPop((void *)1);
  fprintf(stderr, "arc: taken=%ld missed=%ld alive=%ld\n", (long)taken, (long)missed, (long)alive);
}

[[gnu::constructor]] static void start(void) {
  void _Block_use_RR2(const void *callbacks);
  const void *callbacks[4] = {(void *)sizeof callbacks, objc_retain, objc_release, clear_weak_references};
  _Block_use_RR2(callbacks);
  if (getenv("THINWELD_ARC_REPORT")) atexit(report);
}
