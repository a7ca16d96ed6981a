//! The kinds of compile fault, in the words of gcc, clang, MSVC and nvcc.

/// What a fault is about, in a form that every compiler's message gives.
#[derive(Clone, Copy)]
pub enum Subject {
    /// The first quoted name.
    First,
    Last,
    /// The type in a quoted declaration.
    Declared,
    File,
    /// The last two quoted types, in any order.
    Types,
    /// The token that the parser wanted.
    Token,
    /// The author's own text.
    Text,
    /// Some compiler quotes nothing of use.
    Nothing,
}
use Subject::{Declared, File, First, Last, Nothing, Text, Token, Types};

/// The first match counts. `''` stands for anything in quotes.
#[rustfmt::skip]
pub const FAULTS: &[(&str, Subject, &[&str])] = &[
    ("static-assert", Text, &["static assertion failed", "static_assert failed", "C2338"]),
    ("missing-file", File, &[
        "file not found", "No such file or directory", "annot open source file",
    ]),
    ("undeclared", Last, &["'' has no member", "does not have any field named"]),
    ("undeclared", First, &[
        "undeclared", "was not declared", "has not been declared", "unknown type name",
        "does not name a", "no member named", "no type named", "no template named",
        "is not a member of", "implicit declaration of function", "implicitly declaring library",
        "identifier not found", "'' is undefined", "'' undefined; assuming",
        "is not a class or namespace name", "no arguments to '' that depend",
        "does not refer to any field", "label '' used but not defined",
    ]),
    ("bad-operands", Nothing, &[
        "no match for ''", "invalid operands to binary", "binary '':", "to unary expression",
        "indirection requires pointer", "argument of unary", "wrong type argument to",
    ]),
    ("macro-arguments", Nothing, &[
        "macro '' requires", "macro '' passed", "function-like macro invocation",
    ]),
    ("template-arguments", Nothing, &[
        "wrong number of template arguments", "too many template arguments",
        "too few template arguments",
    ]),
    ("bad-argument", Nothing, &[
        "passing argument ", "incompatible type for argument", "'' to parameter of",
    ]),
    ("bad-call", First, &[
        "no matching function", "no matching member function", "no matching constructor",
        "function does not take", "no overloaded function", "no instance of overloaded",
        "no matching overloaded function", "too few arguments", "too many arguments",
        "cannot convert argument", "no appropriate default constructor",
    ]),
    ("redefinition", First, &[
        "redefinition", "redeclaration of", "already has a body", "redeclared",
        "cannot be overloaded", "redefined",
    ]),
    ("mismatch", First, &[
        "conflicting types for", "no declaration matches", "does not match any declaration",
        "overloaded member function not found", "conflicting declaration",
        "differs from that in the declaration",
    ]),
    ("incomplete", Declared, &["'' has incomplete type and"]),
    ("incomplete", Last, &["has incomplete type ''", "uses undefined"]),
    ("incomplete", First, &["incomplete type", "undefined type", "undefined template"]),
    ("const-object", Nothing, &[
        "argument discards qualifiers", "is not marked const", "cannot convert '' pointer",
    ]),
    ("not-a-class", Last, &["which is of non-class type", "is not a structure or union"]),
    ("override", Nothing, &[
        "does not override", "did not override", "only virtual member functions can be marked",
        "hides virtual member function", "conflicting return type",
        "than the function it overrides",
    ]),
    ("access", First, &[
        "is private", "is protected", "is a private", "is a protected", "cannot access pr",
    ]),
    ("deleted", First, &[
        "deleted function", "deleted constructor", "deleted member function", "implicitly-deleted",
    ]),
    ("ambiguous", First, &["is ambiguous", "ambiguous call", "ambiguous symbol"]),
    ("abstract", Last, &["abstract type", "abstract class"]),
    ("unhandled-case", First, &["not handled in switch", "in switch of enum"]),
    ("unused", First, &["unused ", "but not used", "unreferenced ", "not referenced"]),
    ("deprecated", First, &["is deprecated", "C4996"]),
    ("no-return", Nothing, &[
        "control reaches end", "does not return a value", "not all control paths return",
        "no return statement", "must return a value",
    ]),
    ("sign-compare", Nothing, &["of different sign", "signed/unsigned mismatch"]),
    ("member-access", Nothing, &[
        "is a pointer", "is not a pointer", "invalid type argument of ''",
    ]),
    ("read-only", Nothing, &[
        "of read-only", "with const-qualified type", "read-only variable is not",
    ]),
    ("drops-const", Nothing, &["discards '' qualifier", "discards qualifiers"]),
    ("duplicate-case", Nothing, &["duplicate case value"]),
    ("return-value", Nothing, &[
        "'' with a value, in", "'' with no value, in", "should not return a value",
        "should return a value",
    ]),
    ("format", Nothing, &["format '' expects", "format specifies type"]),
    ("shadow", Nothing, &[" shadows a"]),
    ("reorder", First, &["will be initialized after"]),
    ("not-constant", Nothing, &[
        "initializer element is not", "call to non-'' function", "by a constant expression",
        "is not a constant expression",
    ]),
    ("excess-initializers", Nothing, &["too many initializers", "excess elements in"]),
    ("not-callable", Nothing, &[
        "is not a function or function pointer", "cannot be used as a function",
    ]),
    ("not-an-array", Nothing, &["subscripted value is"]),
    ("needs-object", Nothing, &["without object", "without an object argument"]),
    ("not-captured", First, &["is not captured", "cannot be implicitly captured"]),
    ("needs-typename", Nothing, &["need '' before", "missing '' prior to"]),
    ("non-virtual-destructor", First, &["non-virtual destructor"]),
    ("assignment-as-condition", Nothing, &[
        "assignment used as truth value", "assignment as a condition",
    ]),
    ("unknown-base", Nothing, &["expected class-name", "expected class name"]),
    ("unknown-namespace", Nothing, &["is not a namespace-name", "expected namespace name"]),
    ("open-conditional", Nothing, &["unterminated #if", "unterminated conditional"]),
    ("narrowing", Types, &["narrowing conversion", "cannot be narrowed"]),
    ("conversion", Types, &[
        "cannot convert", "could not convert", "invalid conversion", "no viable conversion",
        "cannot initialize", "incompatible type", "no suitable conversion", "conversion from ''",
        "incompatible pointer type", "from integer without a cast",
        "incompatible integer to pointer",
    ]),
    ("syntax", Token, &[
        "expected ''", "expected expression", "expected primary-expression",
        "syntax error: missing",
    ]),
];
