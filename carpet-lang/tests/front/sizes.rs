//! Absurd models are refused before they exhaust the stack or the memory, and large ones pass.

use crate::check;

fn updating(value: &str) -> String {
    format!("{{ float a = cell_h; update(cell_h, {value}); }}")
}

fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

/// Runs `body` 2⁴⁰ times.
fn doubling(body: &str) -> String {
    let callers = numbered(40, |i| format!("void f{}() {{ f{i}(); f{i}(); }}\n", i + 1));
    format!("void f0() {{ {body} }}\n{callers}{{ f40(); }}")
}

#[track_caller]
fn assert_refused(source: &str, reason: &str) {
    let (model, said) = check(source);
    assert!(model.is_none() && said.contains(reason), "{said:.300}");
}

#[test]
fn deep_nesting_is_refused() {
    let many = |text: &str| text.repeat(300_000);
    let values = [
        many("(") + "1" + &many(")"),
        many("- ") + "1",
        many("(int)") + "a",
        many("a + ") + "a",
        many("a ? a, a : ") + "a",
        "a".to_owned() + &many("[0]"),
        "cross[0]".to_owned() + &many(" _h"),
    ];
    for value in values {
        assert_refused(&updating(&value), "nested more than");
    }
    for head in ["for (;;)", "if (1) 1, 1; else ", "if (1) do; while (0); else "] {
        assert_refused(&format!("{{ {}; }}", head.repeat(100_000)), "nested more than");
    }
}

#[test]
fn macro_bombs_are_refused() {
    let doubled = numbered(40, |i| format!("#define A{} A{i} A{i}\n", i + 1));
    assert_refused(&(doubled + "A40"), "tokens");
    for (body, depth) in [("x x", 40), ("x", 100_000)] {
        let calls = "D(".repeat(depth) + "1" + &")".repeat(depth);
        assert_refused(&format!("#define D(x) {body}\n{calls}"), "tokens");
    }
}

#[test]
fn inlining_bombs_are_refused() {
    let bodies = [
        "update(cell_h, 1);".to_owned(),
        "misspelt();".into(),
        "const int table[1000000] = {1};".into(),
        format!("int {}last;", numbered(5000, |i| format!("a{i}, "))),
        format!("printf(\"{}\");", "x".repeat(100_000)),
    ];
    for body in bodies {
        assert_refused(&doubling(&body), "operations");
    }
}

#[test]
fn huge_declarations_are_refused() {
    let cadef = |more: String| format!("cadef {{ dimension 3; state (float h); {more} }} {{ }}");
    assert_refused(&(numbered(2000, |i| format!("int t{i}[1000000];")) + "{ }"), "operations");
    assert_refused(&cadef(numbered(2000, |i| format!("parameter (t{i}[1000000]);"))), "operations");
    assert_refused(&cadef(numbered(200, |i| format!("neighbor n{i} = moore(64);"))), "operations");
    assert_refused(&cadef(format!("region r ({}1);", "end + ".repeat(1000))), "too long");
    assert_refused("{ int a[1000000]; }", "elements in all");
    assert_refused("int a[65536][65536][65536][65536]; { }", "at most");
    assert_refused(&updating(&"a_".repeat(200_000)), "characters");
    assert_refused(&"\"\\".repeat(100_000), "never closed");
}

#[test]
fn large_models_pass() {
    let lines = numbered(10_000, |i| format!("float v{i} = a * {i}; if (v{i} > 3) a += v{i};\n"));
    let models = [
        format!("{{ float a = cell_h; {lines} update(cell_h, a); }}"),
        format!("{{ int a; {}; }}", numbered(500, |i| format!("if (a == {i}) a = 1; else "))),
        format!("{{ int a; {} }}", "do a++; while (0); while (0);".repeat(5000)),
        format!("{{ float a; {} }}", "a += sin(1.0);".repeat(2000)),
        format!("const float t[] = {{{}}};", "1 ? -1.5 : 0,".repeat(100_000))
            + &updating("t[GetX]"),
        format!("{{ float a; {} }}", "a += pow(a, cell_h);".repeat(300)),
        updating(&("a * North_h + ".repeat(440) + "a")),
    ];
    for source in models {
        assert_eq!(check(&source).1, "", "{source:.60}");
    }
}
