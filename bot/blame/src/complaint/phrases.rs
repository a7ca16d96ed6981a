//! The words in which compilers, linkers and CMake say each kind of fault.

use super::Fault;

/// Phrases of a message, in lower case and with its quotes emptied. The first match counts.
#[rustfmt::skip]
pub const FAULTS: &[(Fault, &[&str])] = &[
    (Fault::MissingFile, &[
        "file not found", "no such file or directory", "cannot open source file",
        "cannot open include file", "could not find include file", "cannot find source file",
        "no rule to make target", "no known rule to make", "missing input file",
        "does not contain a cmakelists.txt", "not an existing directory",
        "could not find requested file", "could not find load file", "source file not found",
    ]),
    (Fault::Duplicate, &[
        "redefinition", "redefined", "redeclar", "already has a body", "cannot be overloaded",
        "multiple definition", "duplicate ", "already defined", "already exists",
    ]),
    (Fault::Undefined, &["undefined reference", "undefined symbol", "undefined hidden symbol", "unresolved external", "symbol not defined"]),
    (Fault::Undeclared, &[
        "undeclared", "not declared", "not been declared", "unknown type name", "does not name a",
        "no member named", "has no member", "no type named", "no template named", "not a member of",
        "implicit declaration of function", "implicitly declaring", "identifier not found",
        "'' is undefined", "'' undefined", "'' is not defined", "not defined: ''", "field named",
        "does not refer to any field", "unknown field", "couldn't find class", "unknown cmake command",
        "is not a namespace-name", "is not a template", "'' is not a type", "without previous declaration",
    ]),
    (Fault::Incomplete, &["incomplete", "undefined type", "uses undefined", "undefined template", "storage size of"]),
    (Fault::Mismatch, &[
        "no matching", "does not take", "no overloaded function", "no instance of", "too few arguments",
        "too many arguments", "arguments, but", "conflicting", "no declaration matches", "does not match any",
        "member function not found", "private", "protected", "deleted", "ambiguous", "abstract",
        "override", "differs from", "different exception", "is not marked const", "discards qualifiers",
        "static declaration of", "hides virtual", "cannot initialize a parameter", "passing argument",
    ]),
    (Fault::Unused, &["unused ", "but not used", "unreferenced ", "never used", "is not used"]),
    (Fault::Other, &["was expected"]),
    (Fault::Syntax, &[
        "expected", "extraneous", "unterminated", "without #if", "stray ", "missing terminating",
        "syntax error", "parse error", "unmatched", "not properly nested", "is not closed",
        "not allowed here", "after #else", "invalid preprocessing",
    ]),
];

#[rustfmt::skip]
pub const REQUIREMENTS: &[&str] = &[
    "or higher is required", "could not find", "couldn't find", "not found", "was found",
    "not be found", "cannot find", "can't find", "unable to find", "is required", "required",
    "requires", "must be at least", "too old", "not supported", "unsupported", "is not able to compile",
    "by not providing", "not installed", "not available",
];

/// How compilers say that code needs another language standard, exceptions or type information.
#[rustfmt::skip]
pub const DIALECTS: &[&str] = &[
    "-std=", "ISO C90", "in C99 or C11 mode", "is a C99", "is a C11", "C++11 extension",
    "C++14 extension", "C++17 extension", "C++20 extension", "ISO C++17 does not allow",
    "exception handling disabled", "with exceptions disabled", "-fno-rtti", "-frtti",
];

/// After these, the first quote is the class and the second is its member.
pub const OWNER_FIRST: [&str; 3] = ["has no member", "have any field", "has no non-static"];

#[rustfmt::skip]
pub const KEYWORDS: &[&str] = &[
    "auto", "bool", "break", "case", "char", "class", "const", "constexpr", "continue", "default",
    "define", "defined", "delete", "do", "double", "else", "enum", "extern", "false", "float", "for",
    "if", "include", "inline", "int", "long", "namespace", "new", "noexcept", "nullptr", "operator",
    "override", "return", "short", "signed", "sizeof", "static", "std", "struct", "switch", "template",
    "this", "true", "typedef", "typename", "union", "unsigned", "using", "virtual", "void", "volatile", "while",
];
