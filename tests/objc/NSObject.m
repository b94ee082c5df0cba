// The root class, and the classes of blocks and of freed objects.
#import <Block.h>
#import <objc/NSObject.h>
#import <objc/message.h>
#import <objc/runtime.h>

#pragma clang diagnostic ignored "-Wincomplete-implementation"
#pragma clang diagnostic ignored "-Wobjc-missing-super-calls"
#pragma clang diagnostic ignored "-Wobjc-property-implementation"
#pragma clang diagnostic ignored "-Wprotocol"

[[noreturn]] void fatal(const char *format, ...);
bool inherits(Class class, Class ancestor);
size_t count_references(id object);
void add_reference(id object);
void remove_reference(id object);
void add_to_pool(id object);

@implementation NSObject
// Foundation adds this.
@dynamic description;

+ (void)initialize {}
+ (instancetype)alloc { return [self allocWithZone:NULL]; }
+ (instancetype)allocWithZone:(struct _NSZone *)zone { return class_createInstance(self, 0); }
+ (instancetype)new { return [[self alloc] init]; }
+ (Class)class { return self; }
+ (Class)superclass { return class_getSuperclass(self); }
+ (BOOL)isSubclassOfClass:(Class)other { return inherits(self, other); }
+ (BOOL)instancesRespondToSelector:(SEL)selector { return class_respondsToSelector(self, selector); }
+ (id)retain { return self; }
+ (oneway void)release {}
+ (id)autorelease { return self; }

+ (BOOL)conformsToProtocol:(Protocol *)protocol {
  return class_conformsToProtocol(self, protocol) || [[self superclass] conformsToProtocol:protocol];
}

- (instancetype)init { return self; }
- (instancetype)self { return self; }
- (void)dealloc { object_dispose(self); }
- (Class)class { return object_getClass(self); }
- (Class)superclass { return [[self class] superclass]; }
- (NSUInteger)hash { return (NSUInteger)self; }
- (BOOL)isEqual:(id)other { return self == other; }
- (BOOL)isKindOfClass:(Class)other { return inherits(object_getClass(self), other); }
- (BOOL)isMemberOfClass:(Class)other { return object_getClass(self) == other; }
- (BOOL)conformsToProtocol:(Protocol *)protocol { return [[self class] conformsToProtocol:protocol]; }
- (BOOL)respondsToSelector:(SEL)selector { return class_respondsToSelector(object_getClass(self), selector); }
- (IMP)methodForSelector:(SEL)selector { return class_getMethodImplementation(object_getClass(self), selector); }
- (id)performSelector:(SEL)selector { return ((id(*)(id, SEL))objc_msgSend)(self, selector); }
- (id)copy { return [(Class)self copyWithZone:NULL]; }
- (id)mutableCopy { return [(Class)self mutableCopyWithZone:NULL]; }
- (NSUInteger)retainCount { return count_references(self); }
- (instancetype)retain { return add_reference(self), self; }
- (oneway void)release { remove_reference(self); }
- (instancetype)autorelease { return add_to_pool(self), self; }
@end

@interface NSBlock : NSObject
@end

@implementation NSBlock
- (id)copy { return _Block_copy(self); }
- (instancetype)retain { return *(void **)self == _NSConcreteStackBlock ? self : _Block_copy(self); }
- (oneway void)release { _Block_release(self); }
@end

// Understands no message but these, so that any use of a freed object ends the program.
OBJC_ROOT_CLASS
@interface FreedObject
@end

@implementation FreedObject
+ (void)initialize {}
- (id)retain { fatal("a freed object was retained"); }
- (oneway void)release { fatal("a freed object was released"); }
@end
