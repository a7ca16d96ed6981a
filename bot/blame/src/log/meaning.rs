//! Whether a message is a judgement of source code. What is not shown to be one convicts nobody.

use super::model::{BuildError, Class};
use super::signature::names_a_fault;
use super::text::{contains_any, pattern, split_quotes, starts_with_any};

/// The words of programming languages, without their plural or past endings.
const CODE: &str = "abstract accessible address alias align aligned alignment allowed ambiguous \
    annotation anonymous argument arithmetic array asm assembly assert assertion assign assignable \
    assignment atomic attribute auto base bind binding bit bitfield body bool boolean borrow \
    bound brace bracket builtin call callable candidate capture case cast catch character clause \
    class closure comma comment compare comparison compatible concept condition conditional \
    conflict const constant consteval constexpr constraint constructor conversion convert \
    convertible coroutine declaration declarator declare deduce deduction def default define \
    definition delimiter deprecated dereference derive designator destructor dimension directive \
    element enum enumeration enumerator escape evaluate exception exhaustive expansion expect \
    explicit export expression extern field final float floating friend function generic global \
    identifier immediate implement implementation implicit implicitly import include incompatible \
    incomplete index inherit initialization initialize initializer inline instance instantiate \
    instantiation instruction int integer integral interface intrinsic iterator jump keyword \
    label lambda lifetime linkage literal local loop lvalue macro member method mismatch mnemonic \
    modifier module multiclass mutable namespace nest null object opcode operand operator \
    overflow overload override pack package parameter parentheses parenthesis parse pattern \
    pointer pragma predicate private procedure property protocol prototype pseudo qualification \
    qualified qualifier record recursive redeclaration redefine reference register relocation \
    return rvalue scalar scope section selector semicolon signature sizeof specialization \
    specifier statement static storage string struct structure subroutine subscript superclass \
    switch symbol syntax template throw token trait tuple type typedef typename undeclared \
    undefined uninitialized union unreachable unresolved unsafe unsigned unterminated unused value \
    variable variadic variant vector virtual visibility void volatile block \
    construct context crate name digit elif endif extraneous inheritance missing polymorphic synthesize typeid unavailable";

/// The words of linkers.
const LINKING: &str = "symbol reference section relocation region definition library framework \
    option argument syntax undefined duplicate dso architecture segment tls script";

/// The words of build descriptions.
const BUILDING: &str = "target source rule dependency depend cycle command directory file \
    subdirectory policy project version require need support library link list found find exist \
    output generator preset component separator recipe input feature platform enable set";

/// The words of Sphinx.
const MARKUP: &str = "title underline overline indent indentation unindent toctree target role \
    document list table quote markup emphasis footnote citation lex lexer highlight heading header \
    image option substitution transition";

impl BuildError {
    /// Whether the words of the message, and not only its form, are those of a tool that judges
    /// source code. Without them nothing can be checked against the error, so nothing acquits.
    pub fn has_known_words(&self) -> bool {
        let message = self.message.as_str();
        let has_own_words = match self.class {
            Class::Link => speaks_of_linking(message),
            Class::Configure => speaks_of_building(message),
            _ => self.file.as_deref().is_some_and(is_document) && uses(MARKUP, message),
        };
        is_authors(self)
            || names_a_warning(message)
            || !is_foreign(message)
                && (has_own_words || is_missing_file(message) || speaks_of_code(message))
    }
}

fn is_document(file: &str) -> bool {
    file.ends_with(".rst") || file.ends_with(".md")
}

fn uses(vocabulary: &str, message: &str) -> bool {
    let text = split_quotes(message).0.to_ascii_lowercase();
    // A path or a flag may spell any word.
    let prose = text.split(' ').filter(|word| !word.contains(['/', '\\']));
    let mut words = prose.flat_map(|word| word.split(|c: char| !c.is_alphanumeric()));
    words.any(|word| {
        vocabulary.split(' ').any(|known| {
            let ending = word.strip_prefix(known);
            matches!(ending, Some("" | "s" | "es" | "d" | "ed" | "ing"))
        })
    })
}

pub fn speaks_of_code(message: &str) -> bool {
    is_known_fault(message) || uses(CODE, message)
}

pub fn speaks_of_linking(message: &str) -> bool {
    let lacks_input = contains_any(
        message,
        &[
            "cannot find ",
            "No such file",
            "no such file",
            "cannot open file",
            "cannot open input",
        ],
    ) && !message.contains("output");
    // The compiler adds these to every link, so no build file asks for them.
    let lacks_runtime =
        pattern!(r"(find|open) (S?crt[a-zA-Z0-9]*\.o|-lgcc(_s)?)(:|$)").is_match(message);
    !is_foreign(message)
        && !lacks_runtime
        && (lacks_input
            || !is_about_io(message) && !has_system_reason(message) && uses(LINKING, message))
}

pub fn speaks_of_building(message: &str) -> bool {
    !is_foreign(message) && (uses(BUILDING, message) || uses(CODE, message))
}

/// Whether the message is one of the common kinds of compile fault.
pub fn is_known_fault(message: &str) -> bool {
    !is_about_io(message) && names_a_fault(&split_quotes(message).0)
}

/// Whether the sources chose the words, with `#error` or a static assertion.
pub fn is_authors(error: &BuildError) -> bool {
    let is_directive = |code: &str| pattern!(r"^# *error|^compile_error!").is_match(code);
    starts_with_any(
        &error.message,
        &["#error", "static assert", "static_assert"],
    ) || error.source.as_deref().is_some_and(is_directive)
}

/// Whether the message ends with the flag of a warning that was made an error.
pub fn names_a_warning(message: &str) -> bool {
    contains_any(message, &[" [-W", " [-fpermissive]"])
}

pub fn is_foreign(message: &str) -> bool {
    let is_mark = |c| matches!(c, '»' | '«' | '\u{300}'..='\u{36f}' | '\u{fffd}');
    let is_foreign = |c: char| c.is_alphabetic() && !c.is_ascii() || is_mark(c);
    let words = split_quotes(message).0;
    let mut prose = words.split(' ').filter(|word| !word.contains(['/', '\\']));
    prose.any(|word| word.contains(is_foreign))
}

/// Whether the source asks for a file that is not there.
pub fn is_missing_file(message: &str) -> bool {
    pattern!(
        r#"^([^ ]+|(/|\.\./|[A-Za-z]:)[^:]+): No such file or directory$|^'[^']*' file not found|annot open (source|include|module) file|open included file|ould not find include file|\(os error 2\)$"#
    )
    .is_match(message)
}

/// Whether the message is about an operation on a file, or about a file that the build makes.
/// Neither is a judgement of the code at the place that it is reported at.
pub fn is_about_io(message: &str) -> bool {
    pattern!(
        r#"(^|[:;,] )([Cc]annot|[Cc]an't|[Cc]ould not|[Cc]ouldn't|[Uu]nable to|[Ff]ailed to|[Ee]rror|error while|when) (open|read|writ|renam|clos|load|m?map|execut|creat[a-z]* [^ ]*[/.])|[/\\][^ ]*\.(o|obj|s|d|mod|tmp|lock|jar|class|rlib|rmeta|profdata|gcda)($|[ :;'"`’])|\.(pch|gch|pcm|gcm|ifc|pdb)($|[ :;'"`’])|https?://"#
    )
    .is_match(message)
}

/// Whether the message ends as the system's reason for a failed call does: `: Bad address`.
pub fn has_system_reason(message: &str) -> bool {
    pattern!(r": [A-Z][a-z]+( [a-z/-]+)+\.?$").is_match(message)
}

/// Whether a build tool's message is about getting something from elsewhere.
pub fn is_about_transfer(message: &str) -> bool {
    uses("download fetch clone cloning ioexception", message)
}
