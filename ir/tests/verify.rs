//! Each rule of the verifier, broken once.

use thinweld_ir::text::{ItemKind, parse_module};

/// The lines of the body are separated by `|`.
fn verdict(body: &str) -> String {
    let text = format!("function @f(%x: i32, %c: i1) {{\n{}\n}}", body.replace('|', "\n"));
    let ItemKind::Function(function) = parse_module(&text).unwrap().items.remove(0).kind else { panic!() };
    thinweld_ir::verify(&function).map_or_else(|error| format!("{error:#}"), |()| "valid".into())
}

#[test]
fn faults_are_found() {
    let invoke = "%r = invoke @g() -> (i32) to b1, b2 | b2: | %p = landing_pad tuple | jump to b1 | b1:";
    for (body, expected) in [
        ("return | b1: | %a = add i32 %a, i8 1", "valid"),
        ("%a = add i32 %x, i8 1 | return", "b0, instruction 0 (add): it cannot take [i32, i8] and give i32"),
        ("return %x", "cannot take [i32]"),
        ("%a = add i32 %x, %x", "ends in a terminator"),
        ("branch %c to b1 | b1: | return", "1 successors instead of 2"),
        ("jump to b0", "the entry block has a predecessor"),
        ("jump to b1", "b1 is reachable and empty"),
        ("switch %x cases(1, 1) to b1, b1, b1 | b1: | return", "two cases are equal"),
        ("%a = add i32 %b, %x | %b = add i32 %x, %x | return", "does not dominate"),
        ("branch %c to b1, b2 | b1: | %a = abs i32 %x | jump to b2 | b2: | %b = abs i32 %a | return", "not dominate"),
        ("branch %c to b1, b2 | b1: | jump to b2 | b2: | %p = phi i32 [b0: %x] | return", "1 inputs for"),
        ("branch %c to b1, b1 | b1: | %p = phi i32 [b0: %x], [b0: %x] | return", "listed twice"),
        (&format!("{invoke} | %v = phi i32 [b0: %r], [b2: %x] | return"), "valid"),
        (&format!("{invoke} | %v = abs i32 %r | return"), "does not dominate"),
        ("jump to b1 | b1: | %p = landing_pad tuple | return", "unwind edges, and no others"),
        ("%t = overflow tuple sadd %x, %x | %o = project i32 1 %t | return", "(project)"),
    ] {
        assert!(verdict(body).contains(expected), "{body}: {}", verdict(body));
    }
}

#[test]
fn a_mistake_in_the_text_names_its_line() {
    let error = parse_module("function @f() {\r\n  return %x\r\n}").unwrap_err();
    assert_eq!(format!("{error:#}"), "line 3: %x is never defined");
}
