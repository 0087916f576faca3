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
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-latest, target: x86_64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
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
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: afkswitch-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum afkswitch-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes afkswitch-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
