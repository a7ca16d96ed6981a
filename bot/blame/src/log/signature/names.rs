//! Spells a name one way, whichever tool printed it.

use crate::log::text::{clip, pattern};

/// `ns::f` of `public: int __cdecl ns::f<T>(int) const`.
pub fn qualified_name(declaration: &str) -> String {
    let noise = pattern!(
        r"\(anonymous namespace\)::|\{anonymous\}::|`anonymous.namespace'::|__(cxx11|1)::|__declspec\([a-z]*\)|\[abi:[0-9a-z]*\]|::`vftable'"
    );
    let declaration = noise.replace_all(declaration, "");
    // An operator's name holds the very marks that end any other.
    let operator = pattern!(r"operator ?(\(\)|[^0-9A-Z_a-z (]+| (?:new|delete)(?:\[\])?)")
        .captures(&declaration);
    let (head, operator) = match operator.and_then(|found| found.get(0).zip(found.get(1))) {
        Some((all, mark)) => (
            &declaration[..all.start() + "operator".len()],
            mark.as_str().trim(),
        ),
        None => (&*declaration, ""),
    };
    let mut depth = 0_usize;
    let mut bare = String::new();
    for c in head.chars() {
        match c {
            '<' => depth += 1,
            '>' if depth > 0 => depth -= 1,
            '(' | '[' | '@' if depth == 0 => break,
            _ if depth == 0 => bare.push(c),
            _ => {}
        }
    }
    let name = bare
        .split([' ', '*', '&'])
        .rfind(|word| !matches!(*word, "" | "const"));
    format!("{}{operator}", name.unwrap_or(""))
}

pub fn last_name(declaration: &str) -> String {
    let name = qualified_name(declaration);
    name.rsplit("::").next().unwrap_or("").to_owned()
}

/// `sort-cuda` of `sort-cuda-12.4-c++17`, and `rt.asan` of `rt.asan.x86_64`.
pub fn without_variant(target: &str) -> &str {
    let variant = pattern!(
        r"-[0-9]|-(c|gnu)\+\+|-lib(std)?c\+\+|[-._](x86_64|i[36]86|aarch64|arm(64|hf|v[0-9])|riscv(32|64)|powerpc|ppc64|s390x|loongarch64|sparcv9|mips64|gfx[0-9]|sm_[0-9]|(static|shared)$)"
    );
    variant
        .find(target)
        .map_or(target, |found| &target[..found.start()])
}

/// A message without its directories, line numbers, addresses, codes, flags and quote marks.
pub fn wording(message: &str) -> String {
    let noise = pattern!(
        r#"^(LNK|C)[0-9]{4}: |(?:[A-Za-z]:)?[^ '"`‘(]*[/\\]|:[0-9]+|0x[0-9a-f]+| \[-[Wf][^\]]*\]| [({]aka [^)}]*[)}]|; did you mean .*|['"`‘’]"#
    );
    clip(noise.replace_all(message, "").trim(), 200)
}
