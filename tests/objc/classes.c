// Reads classes, categories and selectors from images, and finds methods.
#include "internal.h"

#include <Block.h>
#include <mach-o/getsect.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum : uint32_t { RELATIVE_LIST = 0x80000000, ENTRY_SIZE_MASK = 0xfffc };

typedef struct {
  int32_t *offset;
  const char *name, *type;
  uint32_t alignment, size;
} Variable;

typedef struct {
  const char *name;
  Class *class;
  List *methods, *class_methods;
  ProtocolList *protocols;
} Category;

// Things that are found by name.
typedef struct Entry {
  struct Entry *next;
  const char *name;
  void *value;
} Entry;

PUBLIC const uintptr_t _objc_empty_cache[2];
extern void *_NSConcreteMallocBlock[32];
extern Class block_class __asm__("_OBJC_CLASS_$_NSBlock");

enum { BUCKETS = 1024 };
static Entry *selectors[BUCKETS], *classes[BUCKETS], *protocols[BUCKETS];
// What is called for a method that does not exist, and for one that returns a structure in memory.
Implementation forward_handlers[2];
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER;

void fatal(const char *format, ...) {
  va_list arguments;
  va_start(arguments);
  fputs("objc: ", stderr);
  vfprintf(stderr, format, arguments);
  fputs("\n", stderr);
  abort();
}

// Gives the value that is known by `name`, which becomes `value` if there is none.
static void *intern(Entry **table, const char *name, void *value) {
  size_t hash = 0;
  for (const char *letter = name; *letter; letter++) hash = 31 * hash + *letter;
  table += hash % BUCKETS;
  pthread_mutex_lock(&lock);
  while (*table && strcmp((*table)->name, name)) table = &(*table)->next;
  if (!*table && value) {
    *table = malloc(sizeof **table);
    **table = (Entry){nullptr, strdup(name), value};
  }
  value = *table ? (*table)->value : nullptr;
  pthread_mutex_unlock(&lock);
  return value;
}

Selector sel_registerName(const char *name) {
  return intern(selectors, name, nullptr) ?: intern(selectors, name, strdup(name));
}

void register_class(Class *class) { intern(classes, class->data->name, class); }

size_t list_classes(Class **buffer, size_t capacity) {
  size_t count = 0;
  for (size_t bucket = 0; bucket < BUCKETS; bucket++)
    for (Entry *entry = classes[bucket]; entry; entry = entry->next, count++)
      if (count < capacity) buffer[count] = entry->value;
  return count;
}

PUBLIC const char *sel_getName(Selector selector) { return selector; }
PUBLIC Class *objc_getClass(const char *name) { return intern(classes, name, nullptr); }
PUBLIC Class *objc_lookUpClass(const char *name) { return objc_getClass(name); }
PUBLIC Protocol *objc_getProtocol(const char *name) { return intern(protocols, name, nullptr); }
PUBLIC const char *protocol_getName(Protocol *protocol) { return protocol->name; }
PUBLIC const char *class_getName(Class *class) { return class ? class->data->name : "nil"; }
PUBLIC Class *class_getSuperclass(Class *class) { return class ? class->superclass : nullptr; }
PUBLIC size_t class_getInstanceSize(Class *class) { return realize(class)->instance_size; }

Class *object_getClass(Object *object) {
  void *class = object ? object->class : nullptr;
  bool is_block = class == _NSConcreteStackBlock || class == _NSConcreteGlobalBlock || class == _NSConcreteMallocBlock;
  return is_block ? &block_class : class;
}

bool inherits(const Class *class, const Class *ancestor) {
  while (class && class != ancestor) class = class->superclass;
  return class;
}

static void *list_entry(List *list, size_t index) {
  return (char *)(list + 1) + index * (list->entry_size & ENTRY_SIZE_MASK);
}

static void *relative(int32_t *field) { return (char *)field + *field; }

static Method method_in(List *methods, size_t index) {
  void *entry = list_entry(methods, index);
  int32_t *fields = entry;
  if (methods->entry_size & RELATIVE_LIST) {
    Method method = {*(Selector *)relative(fields), relative(fields + 1), relative(fields + 2)};
    if (method.name != sel_registerName(method.name)) fatal("the method %s names no selector reference", method.name);
    return method;
  }
  Method method = *(Method *)entry;
  method.name = sel_registerName(method.name);
  return method;
}

void extend(ClassState *state, List *methods, ProtocolList *adopted) {
  size_t count = methods ? methods->count : 0;
  Extension *extension = malloc(sizeof *extension);
  *extension = (Extension){state->extensions, calloc(count, sizeof(Method)), count, adopted};
  for (size_t index = 0; index < count; index++) extension->methods[index] = method_in(methods, index);
  state->extensions = extension;
}

// Moves instance variables out of the way of a superclass that is larger than the compiler knew.
static size_t lay_out(Class *class) {
  const ClassData *data = class->data;
  size_t inherited = class->superclass ? realize(class->superclass)->instance_size : 0, alignment = 8;
  if (inherited <= data->instance_start) return data->instance_size;
  size_t count = data->variables ? data->variables->count : 0;
  Variable *variables = count ? list_entry(data->variables, 0) : nullptr;
  for (size_t index = 0; index < count; index++)
    if (1ul << variables[index].alignment > alignment) alignment = 1ul << variables[index].alignment;
  size_t shift = __builtin_align_up(inherited - data->instance_start, alignment);
  for (size_t index = 0; index < count; index++) *variables[index].offset += shift;
  return data->instance_size + shift;
}

ClassState *realize(Class *class) {
  if (class->state) return class->state;
  if (class->cache != _objc_empty_cache) fatal("%s is not bound to the empty cache", class->data->name);
  Class *metaclass = class->metaclass;
  class->state = calloc(1, sizeof *class->state);
  metaclass->state = calloc(1, sizeof *class->state);
  class->state->instance_size = lay_out(class);
  metaclass->state->instance = class;
  extend(class->state, class->data->methods, class->data->protocols);
  extend(metaclass->state, metaclass->data->methods, nullptr);
  return class->state;
}

Method *own_method(Class *class, Selector selector) {
  if (!class->state) fatal("%s is in no list of classes", class->data->name);
  for (Extension *extension = class->state->extensions; extension; extension = extension->next)
    for (Method *method = extension->methods; method < extension->methods + extension->method_count; method++)
      if (method->name == selector) return method;
  return nullptr;
}

Implementation find_own_method(Class *class, Selector selector) {
  Method *method = own_method(class, selector);
  return method ? method->implementation : nullptr;
}

PUBLIC Method *class_getInstanceMethod(Class *class, Selector selector) {
  Method *found = nullptr;
  for (; class && !found; class = class->superclass) found = own_method(class, selector);
  return found;
}

PUBLIC Implementation class_getMethodImplementation(Class *class, Selector selector) {
  Method *method = class_getInstanceMethod(class, selector);
  return method ? method->implementation : forward_handlers[0];
}

PUBLIC signed char class_respondsToSelector(Class *class, Selector selector) {
  return class_getInstanceMethod(class, selector) != nullptr;
}

static bool adopts(const ProtocolList *list, const Protocol *wanted) {
  for (size_t index = 0; list && index < list->count; index++)
    if (!strcmp(list->protocols[index]->name, wanted->name) || adopts(list->protocols[index]->protocols, wanted))
      return true;
  return false;
}

PUBLIC signed char class_conformsToProtocol(Class *class, Protocol *protocol) {
  for (Extension *extension = class->state->extensions; extension; extension = extension->next)
    if (adopts(extension->protocols, protocol)) return true;
  return false;
}

static void initialize(Class *class) {
  if (!class || class->state->is_initialized) return;
  initialize(class->superclass);
  class->state->is_initialized = true;
  if (class_respondsToSelector(class->metaclass, sel_registerName("initialize"))) SEND(class, "initialize");
}

// Lets the class add a method that it lacks.
static Method *resolve(Class *class, Selector selector) {
  Class *receiver = class->state->instance ?: class;
  const char *request = receiver == class ? "resolveInstanceMethod:" : "resolveClassMethod:";
  if (class_respondsToSelector(receiver->metaclass, sel_registerName(request))) SEND(receiver, request, (void *)selector);
  return class_getInstanceMethod(class, selector);
}

// Called by objc_msgSend and its kin. `class` is where to start, if not at the receiver's own.
Implementation look_up_method(Object *receiver, Selector selector, Class *class, bool returns_in_memory) {
  class = class ?: object_getClass(receiver);
  if (!class->state) fatal("%s is in no list of classes", class->data->name);
  initialize(class->state->instance ?: class);
  Method *found = class_getInstanceMethod(class, selector) ?: resolve(class, selector);
  if (found) return found->implementation;
  if (selector != sel_registerName(selector)) fatal("the selector %s came from no selector reference", selector);
  if (!forward_handlers[0]) fatal("%s does not recognize the selector %s", class->data->name, selector);
  return forward_handlers[returns_in_memory];
}

typedef struct {
  void **start, **end;
} Pointers;

static Pointers pointers_in(const void *header, const char *section) {
  unsigned long size;
  uint8_t *start = getsectiondata(header, "__DATA", section, &size);
  start = start ?: getsectiondata(header, "__DATA_CONST", section, &size);
  return (Pointers){(void **)start, (void **)(start + size)};
}

#define EACH_POINTER(slot, header, section)                                                                            \
  for (void **slot = pointers_in(header, section).start, **end = pointers_in(header, section).end; slot < end; slot++)

static void call_load(Class *class, List *methods) {
  for (size_t index = 0; methods && index < methods->count; index++) {
    Method method = method_in(methods, index);
    if (!strcmp(method.name, "load")) return ((void (*)(Class *, Selector))method.implementation)(class, method.name);
  }
}

static void load_class(Class *class) {
  if (!class || class->state->is_loaded) return;
  class->state->is_loaded = true;
  load_class(class->superclass);
  call_load(class, class->metaclass->data->methods);
}

// The runner calls this before an image's initializers, and after those of the libraries that it needs.
PUBLIC void _objc_read_image(const void *header) {
  EACH_POINTER(slot, header, "__objc_selrefs") *slot = (void *)sel_registerName(*slot);
  EACH_POINTER(slot, header, "__objc_protolist") intern(protocols, ((Protocol *)*slot)->name, *slot);
  EACH_POINTER(slot, header, "__objc_protorefs") *slot = intern(protocols, ((Protocol *)*slot)->name, *slot);
  EACH_POINTER(slot, header, "__objc_classlist") {
    realize(*slot);
    register_class(*slot);
  }
  EACH_POINTER(slot, header, "__objc_catlist") {
    Category *category = *slot;
    if (!category->class) continue;
    extend(realize(category->class), category->methods, category->protocols);
    extend(category->class->metaclass->state, category->class_methods, nullptr);
  }
  EACH_POINTER(slot, header, "__objc_nlclslist") load_class(*slot);
  EACH_POINTER(slot, header, "__objc_nlcatlist") {
    Category *category = *slot;
    if (category->class) call_load(category->class, category->class_methods);
  }
}
