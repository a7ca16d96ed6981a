//! Knows the messages that blame the machine, whichever tool passes them on.

use super::model::{BuildError, Class};
use super::text::{contains_any, ends_with_any, split_quotes, starts_with_any};

/// Each cause, and the phrases that show it, in lower case.
const CAUSES: &[(&str, &[&str])] = &[
    (
        "disk",
        &[
            "no space left on device",
            "disk quota exceeded",
            "not enough space on the disk",
            "insufficient disk space",
            "disk full",
            "disk is full",
            "read-only file system",
            "input/output error",
            "stale file handle",
            "stale nfs file handle",
            "io failure on output stream",
            "cannot write compiler generated file",
            "cannot open compiler generated file",
            "cannot open compiler intermediate file",
            "too many open files",
        ],
    ),
    (
        "memory",
        &[
            "out of memory",
            "memory exhausted",
            "cannot allocate memory",
            "out of heap space",
            "bad_alloc",
            "failed to create virtual memory",
            "paging file is too small",
            "internal heap limit",
            "resource temporarily unavailable",
            "outofmemoryerror",
            "insufficient system resources",
        ],
    ),
    (
        "killed",
        &[
            "killed signal terminated",
            "terminated signal terminated",
            "signal 9",
            "signal 15",
            "command: killed",
            "command: terminated",
            "error: killed",
            "killed (program",
            "] killed",
            "] terminated",
            "] error 137",
            "] interrupt",
            "(killed)",
            "[code=137]",
            "subprocess killed",
            "interrupted by user",
            "exit code 137",
        ],
    ),
    (
        "stale",
        &[
            "since the precompiled header",
            "since the module file",
            "since the ast file",
            "is out of date and needs to be rebuilt",
            "pch file built from a different",
            "pch file uses a",
            "malformed or corrupted",
            "not a valid precompiled",
            "precompiled header file is from a",
            "pch files were found, but they were invalid",
            "file too short",
            "file truncated",
            "file is too small",
            "malformed archive",
            "truncated or malformed",
            "invalid or corrupt file",
            "corrupt debug information",
            "section header table goes past the end",
            "does not match the generator used previously",
            "does not match the source '' used to generate cache",
            "cmakecache.txt directory",
            "created by a different version of gnu fortran",
            "index.lock",
        ],
    ),
    (
        "locked",
        &[
            "permission denied",
            "access is denied",
            "being used by another process",
            "text file busy",
            "device or resource busy",
            "operation not permitted",
            "cannot open program database",
            "user-mapped section open",
            "lnk1168",
            "lnk1201",
            "lnk1318",
        ],
    ),
    (
        "network",
        &[
            "could not resolve host",
            "couldn't resolve host",
            "temporary failure in name resolution",
            "connection timed out",
            "connection reset",
            "connection refused",
            "failed to connect",
            "couldn't connect to server",
            "network is unreachable",
            "rpc failed",
            "early eof",
            "remote end hung up",
            "failed to clone repository",
            "each download failed",
            "error downloading",
            "download failed",
            "timeout was reached",
            "ssl connect error",
            "unable to access ''",
            "service unavailable",
            "bad gateway",
            "unknownhostexception",
            "download step for",
            "failed to download",
        ],
    ),
    (
        "toolchain",
        &[
            "is not able to compile a simple test program",
            "no cmake_c_compiler could be found",
            "no cmake_cxx_compiler could be found",
            "is not a full path to an existing compiler",
            "is not a full path and was not found in the path",
            "unable to find a build program",
            "error while loading shared libraries",
            "sccache: ",
            "ccache: ",
            "distcc[",
            "cannot execute ''",
            "error trying to exec",
            "posix_spawn failed",
        ],
    ),
];

/// The way in which the machine failed, if `message` says that it did.
pub fn cause(message: &str) -> Option<&'static str> {
    // The sources choose these words, and any that are quoted.
    if starts_with_any(
        message,
        &["static assert", "static_assert", "#error", "C2338", "C1189"],
    ) || message.contains(" [-W")
    {
        return None;
    }
    let (words, names) = split_quotes(message);
    let words = words.to_ascii_lowercase();
    // link.exe says the same of an output that is in use and of a library that is missing.
    let is_output = |name: &&str| ends_with_any(name, &[".exe", ".dll", ".pdb", ".ilk", ".pyd"]);
    if words.contains("lnk1104") && names.iter().any(is_output) {
        return Some("locked");
    }
    let found = CAUSES
        .iter()
        .find(|(_, phrases)| contains_any(&words, phrases));
    found.map(|&(cause, _)| cause)
}

/// Moves an error to `Infra` if the machine is to blame, and says whether it is.
pub fn reclassify(error: &mut BuildError) -> bool {
    let is_machine = error.class != Class::Test && cause(&error.message).is_some();
    if is_machine {
        error.class = Class::Infra;
    }
    is_machine
}
