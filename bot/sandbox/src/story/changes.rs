//! Every change that a person makes in the story.

use anyhow::{Context, Result, ensure};

use super::{PROJECT, SUITE};
use crate::{Checkout, Person, Pr};

pub(super) const HEADER: &str = "clang/lib/Headers/cuda_wrappers/bits/c++config.h";
pub(super) const CUDA_LIST: &str = "External/CUDA/CMakeLists.txt";
pub(super) const CUDA_TEST: &str = "External/CUDA/checked-index.cu";
pub(super) const SPIRV_TYPES: &str = "llvm/lib/Target/SPIRV/SPIRVTypes.cpp";

pub struct Change {
    pub repo: &'static str,
    pub branch: &'static str,
    pub title: &'static str,
    pub body: &'static str,
    edits: &'static [Edit],
}

enum Edit {
    Create {
        path: &'static str,
        text: &'static str,
    },
    Replace {
        path: &'static str,
        old: &'static str,
        new: &'static str,
    },
}

impl Change {
    /// Commits it on top of what is checked out.
    pub async fn commit(&self, checkout: &Checkout) -> Result<()> {
        for edit in self.edits {
            match *edit {
                Edit::Create { path, text } => checkout.write(&[(path, text)]).await?,
                Edit::Replace { path, old, new } => {
                    let text = tokio::fs::read_to_string(checkout.path().join(path)).await;
                    let text = text.with_context(|| format!("cannot read {path}"))?;
                    ensure!(text.contains(old), "{path} lacks the text to change: {old}");
                    checkout
                        .write(&[(path, &text.replacen(old, new, 1))])
                        .await?;
                }
            }
        }
        checkout.commit(self.title).await
    }

    /// Pushes it to its own branch and opens a pull request.
    pub async fn propose(&self, by: &Person) -> Result<Pr> {
        let checkout = by.checkout(self.repo, self.branch).await?;
        self.commit(&checkout).await?;
        checkout.push().await?;
        by.open_pr(self.repo, self.branch, self.title, self.body)
            .await
    }
}

const CHECKED_INDEX: &str = "#include <bits/c++config.h>

__device__ int at(const int *items, int count, int index) {
  if (index >= count)
    std::__terminate_on_device();
  return items[index];
}

int main() {
  const int items[] = {4, 5, 6};
  return at(items, 3, 1) == 5 ? 0 : 1;
}
";

/// Lists the test for CUDA too, where it has no source.
pub const TEST: Change = Change {
    repo: SUITE,
    branch: "users/author/checked-index",
    title: "[HIP] Add a test for checked indexing in device code",
    body: "Device code should be able to check an index before it uses it.\n\n\
           This is the companion of llvm/llvm-project#136133.",
    edits: &[
        Edit::Create {
            path: "External/HIP/checked-index.hip",
            text: CHECKED_INDEX,
        },
        Edit::Replace {
            path: "External/HIP/CMakeLists.txt",
            old: "list(APPEND HIP_LOCAL_TESTS empty)\n",
            new: "list(APPEND HIP_LOCAL_TESTS empty)\nlist(APPEND HIP_LOCAL_TESTS checked-index)\n",
        },
        Edit::Replace {
            path: CUDA_LIST,
            old: "list(APPEND CUDA_LOCAL_TESTS axpy)\n",
            new: "list(APPEND CUDA_LOCAL_TESTS axpy)\nlist(APPEND CUDA_LOCAL_TESTS checked-index)\n",
        },
    ],
};

pub const TEST_FIX: Change = Change {
    repo: SUITE,
    branch: "users/author/checked-index-source",
    title: "Add the missing CUDA source",
    body: "The CUDA list named a test that had no source. This adds the source.",
    edits: &[Edit::Create {
        path: CUDA_TEST,
        text: CHECKED_INDEX,
    }],
};

/// Uses `noexcept` in a header that C++98 code includes.
pub const WRAPPER: Change = Change {
    repo: PROJECT,
    branch: "users/author/device-assertions",
    title: "[CUDA][HIP] Let library assertions fail in device code",
    body: "With assertions on, the standard library calls a function that only the host has. \
           This adds one for the device.\n\n\
           This is the companion of llvm/llvm-test-suite#244.",
    edits: &[Edit::Replace {
        path: HEADER,
        old: "} // namespace std\n",
        new: "// A failed assertion has nowhere to print, so it only stops the kernel.
__device__ inline void __assertion_failed(const char *__condition) noexcept {
  (void)__condition;
  __terminate_on_device();
}

} // namespace std
",
    }],
};

pub const WRAPPER_FIX: Change = Change {
    repo: PROJECT,
    branch: "users/author/device-assertions-again",
    title: "Keep the wrapper valid C++98",
    body: "The first version used `noexcept`, which C++98 lacks. This one uses the `nothrow` attribute.",
    edits: &[Edit::Replace {
        path: HEADER,
        old: "__device__ inline void __assertion_failed(const char *__condition) noexcept {",
        new: "__attribute__((nothrow))\n__device__ inline void __assertion_failed(const char *__condition) {",
    }],
};

pub const SPIRV: Change = Change {
    repo: PROJECT,
    branch: "users/neighbour/spirv-bool",
    title: "[SPIR-V] Keep one-bit integers as booleans",
    body: "They were widened to eight bits, which lost the boolean type.",
    edits: &[Edit::Replace {
        path: SPIRV_TYPES,
        old: "  unsigned Width = 8;\n",
        new: "  if (Bits == 1)\n    return 1;\n  unsigned Width = 8;\n",
    }],
};

/// A harmless change of one place in one file.
macro_rules! innocent {
    ($repo:expr, $branch:literal, $title:literal, $path:expr, $old:literal => $new:literal) => {
        Change {
            repo: $repo,
            branch: concat!("users/neighbour/", $branch),
            title: $title,
            body: "",
            edits: &[Edit::Replace {
                path: $path,
                old: $old,
                new: $new,
            }],
        }
    };
}

const NVPTX: &str = "llvm/lib/Target/NVPTX/NVPTXSubtarget.cpp";
const NOTES: &str = "llvm/docs/ReleaseNotes.md";

pub(super) const BEFORE_TEST: &[Change] = &[
    innocent!(SUITE, "axpy", "[CUDA] Check both results of axpy", "External/CUDA/axpy.cu",
        "y[1] == 26" => "y[0] == 13 && y[1] == 26"),
    innocent!(PROJECT, "sm90", "[NVPTX] Ask for PTX 7.8 on sm_90", NVPTX,
        "  if (SM >= 80)\n" => "  if (SM >= 90)\n    return 78;\n  if (SM >= 80)\n"),
];

/// The first is in the culprit's file.
pub(super) const AFTER_TEST: &[Change] = &[
    innocent!(SUITE, "warnings", "[CUDA] Turn on more warnings", CUDA_LIST,
        "-Wall" => "-Wall -Wextra"),
    innocent!(PROJECT, "usage", "[Driver] Say what the option does", "clang/tools/driver/driver.cpp",
        "  return 2;\n" => "  fputs(\"Prints where the headers are.\\n\", stderr);\n  return 2;\n"),
];

pub(super) const AFTER_TEST_REVERT: &[Change] = &[
    innocent!(PROJECT, "notes", "[docs] Add sm_90 to the release notes", NOTES,
        "is sm_50.\n" => "is sm_50.\n- sm_90 needs PTX 7.8.\n"),
];

pub(super) const AFTER_TEST_REAPPLY: &[Change] = &[
    innocent!(PROJECT, "sm100", "[NVPTX] Ask for PTX 8.6 on sm_100", NVPTX,
        "  if (SM >= 90)\n" => "  if (SM >= 100)\n    return 86;\n  if (SM >= 90)\n"),
];

/// The second is in the culprit's file.
pub(super) const AFTER_WRAPPER: &[Change] = &[
    innocent!(SUITE, "empty", "[HIP] Launch the empty kernel twice", "External/HIP/empty.hip",
        "{ kernel(); }" => "{\n  kernel();\n  kernel();\n}"),
    innocent!(PROJECT, "grid", "[CUDA] Define the largest grid height", HEADER,
        "_BLOCK_SIZE 1024\n" => "_BLOCK_SIZE 1024\n#define __CUDA_MAX_GRID_HEIGHT 65535\n"),
];
