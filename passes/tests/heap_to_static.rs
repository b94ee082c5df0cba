//! One program that is moved to static storage, and changes to it that must prevent the move.

use thinweld_ir::text::{ItemKind, parse_module};

const PROGRAM: &str = "
local variable @g size 8 align 8

function @set_up() {
b0:
  %new = call @malloc(i64 32) -> (ptr)
  %failed = icmp i1 eq %new, ptr 0
  branch %failed to b1, b2
b1:
  unreachable
b2:
  ; before the store
  store align 8 @g, %new
  return
}

function @get(%index: i64) -> (i8) {
b0:
  %loaded = load ptr align 8 @g
  %missing = icmp i1 eq %loaded, ptr 0
  branch %missing to b1, b2
b1:
  return i8 0
b2:
  %element = ptradd ptr %loaded, %index
  ; before the use
  %byte = load i8 %element
  return %byte
}
";

fn run(text: &str) -> String {
    let mut module = parse_module(text).unwrap();
    thinweld_passes::heap_to_static::run_on_module(&mut module);
    for item in &module.items {
        if let ItemKind::Function(function) = &item.kind {
            thinweld_ir::verify(function).unwrap();
        }
    }
    module.to_string()
}

#[test]
fn a_test_for_null_keeps_the_variable() {
    insta::assert_snapshot!(run(PROGRAM));
}

#[test]
fn casts_and_offsets_are_followed_and_calloc_clears_each_time() {
    insta::assert_snapshot!(run("
        local variable @g size 16 align 8
        function @set_up() {
          %new = call @calloc(i64 4, i64 8) -> (ptr)
          %inside = ptradd ptr %new, i64 8
          %number = ptrtoint i64 %inside
          store @g+8, %number
          store @g, i32 1
          return
        }
        function @get() -> (i8) {
          %number = load i64 @g+8
          %pointer = inttoptr ptr %number
          %byte = load i8 %pointer
          return %byte
        }"));
}

#[test]
fn a_new_expression_no_longer_throws() {
    insta::assert_snapshot!(run("
        local variable @g size 8 align 8
        function @set_up() {
          personality @personality
          %new = invoke @_Znwm(i64 4) -> (ptr) builtin no_builtin to b1, b2
        b1:
          store %new, i32 5
          store @g, %new
          return
        b2:
          %pad = landing_pad tuple cleanup
          unreachable
        }"));
}

#[test]
fn hazards_keep_the_allocation() {
    let (before_use, before_store) = ("; before the use", "; before the store");
    for (hazard, old, new) in [
        ("freed", before_use, "call @free(%loaded)"),
        ("stored elsewhere", before_use, "store @other, %element"),
        ("stored into itself", before_use, "store %loaded, %loaded"),
        ("returned as a number", "load i8 %element", "ptrtoint i64 %element\n%low = trunc i8 %byte\nreturn %low\nb3:"),
        ("compared with another pointer", "%loaded, ptr 0", "%loaded, @other"),
        ("an element compared with null", before_use, "%null = icmp i1 eq %element, ptr 0"),
        ("held while it may be allocated again", before_use, "call @set_up()"),
        ("held while another thread runs", before_use, "fence seq_cst"),
        ("the old one read while the new one is held", before_store, "%old = load ptr @g"),
        ("the old one read by a callee", before_store, "%byte = call @get(i64 0) -> (i8) no_write"),
        ("unwinding before the store", before_store, "%other = call @_Znwm(i64 1) -> (ptr) builtin"),
        ("stored only sometimes", "icmp i1 eq %new, ptr 0", "load i1 @other"),
        ("stored with another type", before_use, "store @g, f64 1.0"),
        ("partly read", before_use, "%half = load i32 @g+4"),
        ("its own address stored into it", before_use, "store @g, @g"),
        ("its address taken", before_use, "store @other, @g"),
        ("its address in a table", "local variable", "variable @table size 8 [0: @g]\nlocal variable"),
        ("volatile", "load ptr align", "load ptr volatile align"),
        ("visible outside", "local variable", "variable"),
        ("not null at first", "size 8 align 8", "size 8 align 8 [0: @other]"),
        ("too large", "i64 32", "i64 1000000"),
        ("not the library's malloc", "-> (ptr)", "-> (ptr) no_builtin"),
        ("a direct call of operator new", "@malloc", "@_Znwm"),
    ] {
        let text = PROGRAM.replace(old, new);
        assert_eq!(run(&text), parse_module(&text).unwrap().to_string(), "{hazard}");
    }
}
