//! What a file's path says about it.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};

/// Whether a file says how code is built: a build script, a workflow, a toolchain, or a list of dependencies.
pub(crate) fn is_build_file(path: &str) -> bool {
    const PATTERNS: [&str; 11] = [
        "**/{CMakeLists.txt,CMake*Presets.json,*.cmake,*.cmake.in}",
        "**/{Makefile*,GNUmakefile,Kbuild,Kconfig*,*.mk,*.mak,*.am,*.ac,*.m4,configure}",
        "**/{meson.build,meson.options,meson_options.txt,*.wrap,*.ninja,SConstruct,SConscript,xmake.lua,premake*.lua}",
        "**/{BUILD,WORKSPACE,*.bazel,*.bzl,.bazel*,*.gn,*.gni,*.bp}",
        "**/{*.sln,*proj,*.props,*.targets,*.xcconfig,*.exports,*.map,*.ld,*.lds}",
        "**/{Cargo.toml,build.rs,rust-toolchain*,go.mod,go.sum,go.work,pom.xml,*.gradle,*.gradle.kts,gradle*.properties,*.versions.toml}",
        "**/{package.json,tsconfig*.json,pyproject.toml,setup.py,setup.cfg,requirements*.txt,conanfile.*,vcpkg*.json}",
        "**/{*.lock,*-lock.json,*-lock.yaml,*.nix,.gitmodules,.tool-versions}",
        "**/{Dockerfile*,Containerfile*,*.dockerfile,Jenkinsfile,.gitlab-ci.yml,azure-pipelines*.yml,build*.sh,build*.py,build*.bat,build*.ps1}",
        "**/{cmake,.cargo,.ci,ci,.circleci,.buildkite,buildbot}/**",
        ".github/{workflows,actions}/**",
    ];
    static BUILD_FILES: LazyLock<GlobSet> = LazyLock::new(|| {
        let globs = PATTERNS.map(|it| {
            GlobBuilder::new(it)
                .literal_separator(true)
                .build()
                .expect("a valid pattern")
        });
        GlobSet::new(globs).expect("valid patterns")
    });
    BUILD_FILES.is_match(path)
}

/// Whether a log may mean `path` by `logged`, which can have more directories before it, or fewer.
pub(crate) fn is_logged_as(path: &str, logged: &str) -> bool {
    let logged = logged.trim_start_matches(['.', '/']);
    let ends_in = |long: &str, short: &str| {
        long.strip_suffix(short)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    };
    ends_in(logged, path) || ends_in(path, logged)
}
