//! Reads the frames of a crash, as LLVM, gcc, the sanitizers, glibc, macOS and Go print them.

use super::model::StackFrame;
use super::text::{Place, base_name, clip, contains_any, pattern, starts_with_any};

const MAX_FRAMES: usize = 24;
const MAX_TEXT: usize = 300;

/// The functions that report a crash or start a program, and so are in every stack.
const MACHINERY: &[&str] = &[
    "llvm::sys::",
    "llvm::report_fatal_error",
    "llvm::llvm_unreachable_internal",
    "llvm::CrashRecoveryContext",
    "CrashRecoverySignalHandler",
    "PrintStackTrace",
    "SignalHandler",
    "HandleAbort",
    "crash_signal",
    "internal_error",
    "fancy_abort",
    "abort",
    "raise",
    "gsignal",
    "pthread_kill",
    "_sigtramp",
    "_start",
    "__assert",
    "__GI_",
    "__libc_",
    "__pthread_",
    "__restore_rt",
    "__interceptor_",
    "runtime.",
    "testing.",
    "created by ",
];

/// The first stack of a crash report. Later ones tell where memory came from, or of other threads.
#[derive(Default)]
pub struct Stack {
    frames: Vec<StackFrame>,
    /// A function whose place may be on the next line.
    unplaced: Option<String>,
    has_begun: bool,
    has_ended: bool,
}

impl Stack {
    pub fn read(&mut self, line: &str) {
        let text = line.trim();
        let is_first = starts_with_any(text, &["#0 ", "goroutine "]);
        self.has_ended |= is_first && self.has_begun || text.contains(" is located ");
        self.has_begun |= is_first;
        if self.has_ended {
            return;
        }
        if let Some(function) = self.unplaced.take() {
            let place = text.split(" +0x").next().and_then(Place::with_line);
            let place = place.filter(|_| line.starts_with(['\t', ' ']));
            self.add(&function, place);
        }
        // An assertion names its own place, even where the program has no symbols.
        let assertion = pattern!(
            r"(?:^|: )((?:[A-Za-z]:)?[^ :]+:[0-9]+): (.*): Assertion |^UNREACHABLE executed at (.+:[0-9]+)!"
        );
        let numbered = pattern!(
            r"^#?[0-9]+ +(?:[^ ]+ +)?0x[0-9a-fA-F]+ +(?:in )?(.*?)(?: ((?:[A-Za-z]:)?[^ ():]+\.[A-Za-z+]+:[0-9:]+)| \(.*\+0x.*| \+ [0-9]+)?$"
        );
        let mangled = pattern!(r"\(_ZNK?([0-9][0-9A-Za-z_]+)\+0x");
        let above_place = pattern!(r"^0x[0-9a-f]+ (.+)|^([A-Za-z][^ ]*\.[^ ]+)\([^()]*\)$");
        if let Some(found) = assertion.captures(text) {
            let place = found.get(1).or(found.get(3));
            let function = found.get(2).map_or("", |it| it.as_str());
            self.add(function, place.and_then(|it| Place::with_line(it.as_str())));
        } else if let Some(found) = numbered.captures(text) {
            let place = found.get(2).and_then(|it| Place::with_line(it.as_str()));
            self.add(&found[1], place);
        } else if let Some(found) = mangled.captures(text) {
            self.add(&nested_name(&found[1]), None);
        } else if let Some(found) = above_place.captures(text) {
            let function = found.get(1).or(found.get(2));
            self.unplaced = function.map(|it| clip(it.as_str(), MAX_TEXT));
        }
    }

    fn add(&mut self, signature: &str, place: Option<Place>) {
        let function = function_name(signature);
        let is_machinery = starts_with_any(&function, MACHINERY)
            || starts_with_any(signature, MACHINERY)
            || place
                .is_some_and(|it| contains_any(it.file, &["/sysdeps/", "/csu/", "/libsanitizer/"]));
        let frame = StackFrame {
            function,
            file: place.map(|it| clip(it.file, MAX_TEXT)),
            line: place.and_then(|it| it.line),
        };
        let says_something = !frame.function.is_empty() || frame.file.is_some();
        if says_something
            && !is_machinery
            && self.frames.len() < MAX_FRAMES
            && !self.frames.contains(&frame)
        {
            self.frames.push(frame);
        }
    }

    pub fn frames(mut self) -> Vec<StackFrame> {
        if let Some(function) = self.unplaced.take() {
            self.add(&function, None);
        }
        self.frames
    }
}

/// The qualified name in a signature, without its types and template arguments.
fn function_name(signature: &str) -> String {
    let signature = signature.replace("(anonymous namespace)::", "");
    // Go writes a method as `path/package.(*Type).Method`.
    let signature = signature.replace(".(*", ".").replace(").", ".");
    let mut depth = 0_usize;
    let outside = signature.chars().filter(|&c| {
        depth += usize::from(c == '<');
        let is_outside = depth == 0;
        depth = depth.saturating_sub(usize::from(c == '>'));
        is_outside
    });
    let head: String = outside.take_while(|&c| c != '(').collect();
    let name = head.split_whitespace().next_back().unwrap_or("");
    clip(base_name(name).trim_start_matches(['*', '&']), MAX_TEXT)
}

/// `llvm::Lane::fold` from `4llvm4Lane4foldEv`, which is how a mangled name begins.
fn nested_name(mut mangled: &str) -> String {
    let mut parts = Vec::new();
    while let Some(digits) = mangled.find(|c: char| !c.is_ascii_digit())
        && let Ok(length) = mangled[..digits].parse()
        && let Some((part, rest)) = mangled[digits..].split_at_checked(length)
    {
        parts.push(part);
        mangled = rest;
    }
    parts.join("::")
}
