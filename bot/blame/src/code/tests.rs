use super::*;

fn c(text: &str) -> Code {
    Code::new(Language::C, text.as_bytes())
}

#[test]
fn declarations_are_told_from_uses() {
    use Usage::*;
    for (text, usage) in [
        ("int it(void);", Declaration),
        ("static const char *\nit(int a)\n{\n}", Definition),
        ("EXPORT(int) it(int a);", Declaration),
        ("std::vector<int> Box<T>::it() const {}", Definition),
        ("struct A {\n  int first, it;\n};", Declaration),
        ("struct A {\n  void (*it)(int);\n};", Declaration),
        ("class API it : public B {};", Definition),
        ("struct it;", Declaration),
        ("API void (it) (int a);", Declaration),
        ("typedef struct {\n  int a;\n} it;", Definition),
        ("using it = int;", Definition),
        ("enum E {\n  first,\n  it = 2,\n};", Definition),
        ("extern int it;", Declaration),
        ("#  define it(a) a", Macro),
        ("#cmakedefine it 1", Macro),
        ("#if defined(it)", Use),
        ("#define other it", Use),
        ("struct it *make(void);", Use),
        ("static it make(void);", Use),
        ("void f() {\n#ifdef X\n  it(1);\n#endif\n}", Use),
        ("void f() {\n  if (a) {\n  }\n  it(1);\n}", Use),
        ("int f() {\n  return a * it(1);\n}", Use),
        ("void f() {\n  g(a & it);\n}", Use),
        ("void f() {\n  a->it = 1;\n}", Use),
    ] {
        let found: Vec<Usage> = c(text).mentions("it").iter().map(|it| it.usage).collect();
        assert_eq!(found, [usage], "{text}");
    }
}

#[test]
fn comments_and_strings_mention_nothing() {
    let code = c("// it\n/* it\n it */ char *a = \"it /*\", *b = R\"x(\" it )x\";\nint it;\n");
    let lines: Vec<usize> = code.mentions("it").iter().map(|it| it.line).collect();
    assert_eq!(lines, [3]);
}

#[test]
fn a_member_has_an_owner_and_a_parameter_is_local() {
    let code = c("namespace n {\nclass Box : A,\n  B {\n  int size(int unit);\n};\n}\n");
    assert_eq!(code.declarations("size")[0].owner.as_deref(), Some("Box"));
    assert!(code.mentions("unit")[0].is_local);
}

#[test]
fn layout_and_comments_make_no_hunk() {
    let old = c("int a;\nint  b; // one\n");
    let new = c("\u{feff}/* new */\r\n\r\nint a;\r\nint b;\r\n");
    let diff = Diff::new(&old, &new);
    assert!(diff.hunks.is_empty());
    assert_eq!((diff.old_line(3), diff.new_line(0)), (1, 2));
}

#[test]
fn any_bytes_can_be_read() {
    const SIGNS: &[u8] = b"(){};:<>,*=#/\\\"'[]R \n\nit it class if\xff";
    let mut state = 7_u32;
    let mut previous = c("");
    for round in 0..3000 {
        let bytes: Vec<u8> = (0..round % 60)
            .map(|_| {
                state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                SIGNS[(state >> 16) as usize % SIGNS.len()]
            })
            .collect();
        let code = Code::new([Language::C, Language::CMake][round % 2], &bytes);
        assert_eq!(code.text().len(), bytes.len());
        let diff = Diff::new(&previous, &code);
        for line in 0..code.line_count() + 2 {
            assert!(code.statement(line).contains(&line));
            assert!(diff.old_line(line) <= previous.line_count());
            assert!(code.conditions(line).iter().all(|&at| at < line));
            code.function_around(line);
        }
        assert!(
            code.mentions("t")
                .iter()
                .all(|it| it.line < code.line_count())
        );
        previous = code;
    }
}
