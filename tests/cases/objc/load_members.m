// -ObjC loads members that hold only Swift metadata, and the first of two that define one class.
//# only: thinweld
//# archive: libparts.a swift.o spaced.o first.o second.o
//# link: -ObjC libparts.a -dead_strip
//# stdout: swift
//# stdout: spaced
//# stdout: 1
#import <Foundation/Foundation.h>
#include <objc/runtime.h>
@interface NSObject (Twin)
+ (int)which;
@end
int main(void) { printf("%d\n", [objc_getClass("Twin") which]); }
//--- swift.c
#include <stdio.h>
__attribute__((used, section("__TEXT,__swift5_types"))) static const int record = 0;
__attribute__((constructor)) static void start(void) { puts("swift"); }
//--- spaced.c
#include <stdio.h>
__attribute__((used, section("__TEXT, __swift5_proto, regular"))) static const int record = 0;
__attribute__((constructor)) static void start(void) { puts("spaced"); }
//--- twin.h
#import <Foundation/Foundation.h>
@interface Twin : NSObject
@end
@implementation Twin
+ (int)which { return WHICH; }
@end
//--- first.m -DWHICH=1
#import "twin.h"
//--- second.m -DWHICH=2
#import "twin.h"
