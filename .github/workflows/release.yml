name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          # Built against Debian 12's glibc, since the runner's own would shut out older systems.
          - { os: ubuntu-latest, target: x86_64-unknown-linux-gnu, container: "rust:1-bookworm" }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, container: "rust:1-bookworm" }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-latest, target: x86_64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
      - run: rustup target add "$TARGET"
      - run: cargo build --locked --release --target "$TARGET"
      # afkswitch itself stays dynamic, because a static glibc cannot look up host names reliably.
      - if: runner.os == 'Linux'
        run: .ci/static-hook "$TARGET"
      - name: Pack
        run: |
          exe=${{ runner.os == 'Windows' && '.exe' || '' }}
          mkdir "afkswitch-$TARGET"
          cp "target/$TARGET/release/afkswitch$exe" "target/$TARGET/release/presence-hook$exe" LICENSE README.md "afkswitch-$TARGET"
          tar -czf "afkswitch-$TARGET.tar.gz" "afkswitch-$TARGET"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: afkswitch-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: sha256sum afkswitch-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes afkswitch-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
