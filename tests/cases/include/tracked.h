// An Objective-C class that counts its instances, and functions that return one for the caller to take over.
#pragma once

#import <Foundation/Foundation.h>

#include "check.h"

@interface Tracked : NSObject
@property int value;
+ (Tracked *)trackedWithValue:(int)value;
@end

#ifdef __cplusplus
extern "C" {
#endif
extern int tracked_count;
Tracked *make(int value);
Tracked *make_sum(int a, long b, double c, int d, int e, int f, int g, int h, long i);
// Throws the object instead when its value is negative.
Tracked *make_or_throw(int value);
void consume(id object);
#ifdef __cplusplus
}
#endif
