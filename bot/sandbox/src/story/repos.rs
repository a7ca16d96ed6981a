//! The repositories as they begin: the story's two, and the playground's.

/// Pairs of path and text, from a directory under `repos/`.
macro_rules! files {
    ($repo:literal: $($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("repos/", $repo, "/", $path)))),*]
    };
}

pub const PROJECT_FILES: &[(&str, &str)] = files!["llvm-project":
    "README.md",
    "clang/CMakeLists.txt",
    "clang/lib/Headers/CMakeLists.txt",
    "clang/lib/Headers/cuda_wrappers/bits/c++config.h",
    "clang/tools/driver/driver.cpp",
    "llvm/CMakeLists.txt",
    "llvm/docs/ReleaseNotes.md",
    "llvm/lib/Target/NVPTX/NVPTXSubtarget.cpp",
    "llvm/lib/Target/SPIRV/SPIRVTypes.cpp",
];

pub const SUITE_FILES: &[(&str, &str)] = files!["llvm-test-suite":
    "CMakeLists.txt",
    "External/CUDA/CMakeLists.txt",
    "External/CUDA/axpy.cu",
    "External/CUDA/lanes.cu",
    "External/HIP/CMakeLists.txt",
    "External/HIP/empty.hip",
    "README.md",
    "cmake/modules/TestSuite.cmake",
];

pub const WIDGET_FILES: &[(&str, &str)] = files!["widget":
    "CMakeLists.txt",
    "README.md",
    "include/widget.h",
    "src/measure.cpp",
    "src/widget.cpp",
];
