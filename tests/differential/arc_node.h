// The definitions that one module of each random ARC executable holds.
Node *strong[3];
__weak Node *weak[2];
Action kept;

@implementation Node
+ (instancetype)node { return [[self alloc] init]; }
@end

Node *make(void) { return [Node new]; }
Node *same(Node *node) { return node; }
Pair swapped(Pair pair) { return (Pair){pair.second, pair.first}; }

void play(const Subject *subject) {
  @try {
    subject->run(make());
    // These blocks have outlived the frames that made them.
    Action first = kept, second = HELD(strong[0]).action;
    if (first) note(first(make()));
    if (second) note(second(make()));
  } @catch (Node *thrown) {
    note(thrown);
  }
}

void survey(void) {
  for (int index = 0; index < 3; index++) {
    Node *node = strong[index];
    note(node), note(node.next), note(node.guarded), note(node.direct), note(node.peer);
  }
  note(weak[0]), note(weak[1]);
}

void forget(void) {
  strong[0] = strong[1] = strong[2] = 0;
  weak[0] = weak[1] = 0;
  kept = 0;
}
