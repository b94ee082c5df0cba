// Versions of clang mark a claim of a returned object in different ways, and each object is still handed off.
//# only: chained
//# stdout: 8
//# arc: missed=0 alive=0
#import "chain.h"
int main(void) {
  int count = 0;
  @autoreleasepool {
    for (int round = 0; round < 8; round++) {
      __weak id watched;
      {
        __attribute__((objc_precise_lifetime)) id object = from15();
        watched = object;
      }
      // An object that had gone to the pool would still be there.
      count += !watched;
    }
  }
  printf("%d\n", count);
}
//--- chain.h
#import <Foundation/Foundation.h>
id from15(void), from15_unoptimised(void), from16(void), from19(void), from22(void);
#define PASS_ON(name, source) id name(void) { (void)source(); id object = source(); [object hash]; return object; }
//--- from15.m clang-15
#import "chain.h"
PASS_ON(from15, from15_unoptimised)
//--- from15_unoptimised.m clang-15 -O0
#import "chain.h"
PASS_ON(from15_unoptimised, from16)
//--- from16.m clang-16
#import "chain.h"
PASS_ON(from16, from19)
//--- from19.m clang-19 -Oz
#import "chain.h"
PASS_ON(from19, from22)
//--- from22.m
#import "chain.h"
id from22(void) { return [NSObject new]; }
