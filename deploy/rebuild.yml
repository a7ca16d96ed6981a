# landbot dispatches this workflow to build an old commit again. Copy it to
# .github/workflows/rebuild.yml, and make "Configure", "Build" and "Test" match the builder that it
# stands in for. docs/rebuilds.md has the rest.
#
# An input can come from a build log. Pass it to a script only through `env`.
name: Rebuild

# landbot finds its run by this name.
run-name: ${{ inputs.name }}

on:
  workflow_dispatch:
    inputs:
      name:
        description: The name of this run
        required: true
      builder:
        description: The builder that failed
      commit:
        description: The commit to build
        required: true
      others:
        description: The other repositories, as owner/name=commit with spaces between
      class:
        description: The class of the error, which is configure, compile, link, crash or test
      target:
        description: The target that failed, or nothing for all
      tests:
        description: The tests that failed, one on each line, or nothing for all

permissions:
  contents: read

jobs:
  rebuild:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - name: Check out the commit
        uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
          path: ${{ github.event.repository.name }}
          persist-credentials: false

      - name: Check out the other repositories
        env:
          OTHERS: ${{ inputs.others }}
        run: |
          read -ra others <<< "$OTHERS"
          for other in "${others[@]}"; do
            repo=${other%%=*}
            tree=./${repo#*/}
            git init --quiet "$tree"
            git -C "$tree" fetch --quiet --depth=1 -- "$GITHUB_SERVER_URL/$repo.git" "${other#*=}"
            git -C "$tree" checkout --quiet FETCH_HEAD
          done

      - name: Configure
        run: cmake -G Ninja -S "./${GITHUB_REPOSITORY#*/}" -B build

      - name: Build
        if: inputs.class != 'configure'
        env:
          TARGET: ${{ inputs.target }}
        # Without -k 0, another error could hide the one that is sought.
        run: ninja -C build -k 0 -- ${TARGET:+"$TARGET"}

      - name: Test
        if: inputs.class == 'test'
        env:
          TESTS: ${{ inputs.tests }}
        run: |
          names=$(printf '%s' "$TESTS" | sed 's/[.+]/\\&/g' | paste -sd '|')
          ctest --test-dir build --output-on-failure -R "^(${names:-.*})$"
