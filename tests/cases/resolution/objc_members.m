// -ObjC loads the members that hold categories, and no others.
//# archive: libparts.a category.o stray.o
//# link: -ObjC libparts.a -dead_strip
//# stdout: 8
#import <Foundation/Foundation.h>
#include <stdio.h>
@interface NSObject (Extra)
+ (int)extra;
@end
int main(void) { printf("%d\n", [NSObject extra]); }
//--- category.m
#import <Foundation/Foundation.h>
@implementation NSObject (Extra)
+ (int)extra { return 8; }
@end
//--- stray.c
#include <stdio.h>
__attribute__((constructor)) static void stray(void) { puts("stray"); }
