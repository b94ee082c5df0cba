// A class reference may name its class by an address in a section, and not by a symbol.
//# stdout: Shape
#import <Foundation/Foundation.h>
#include <objc/runtime.h>
@interface Shape : NSObject
@end
@implementation Shape
@end
extern char shape[] __asm__("_OBJC_METACLASS_$_Shape");
static char unnamed[16];
__attribute__((used, section("__DATA,__objc_classrefs,regular,no_dead_strip"))) static void *volatile references[] = {unnamed + 8, 0, shape};
int main(void) { puts(class_getName([Shape class])); }
