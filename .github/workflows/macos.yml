# Links the end-to-end cases on Linux, where their compilers and SDK are, and runs the programs on Macs.
name: macOS

on: workflow_dispatch

permissions:
  contents: read

jobs:
  link:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    strategy:
      matrix:
        arch: [x86_64, arm64]
    steps:
      - uses: actions/checkout@v4
      - run: THINWELD_EXPORT=exported cargo xtask cases --arch ${{ matrix.arch }}
      # An artifact keeps no permissions.
      - run: tar czf programs.tar.gz exported
      - uses: actions/upload-artifact@v4
        with:
          name: programs-${{ matrix.arch }}
          path: programs.tar.gz

  run:
    needs: link
    strategy:
      fail-fast: false
      matrix:
        include:
          - { arch: x86_64, machine: macos-15-intel }
          - { arch: arm64, machine: macos-15 }
    runs-on: ${{ matrix.machine }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: programs-${{ matrix.arch }}
      - run: tar xzf programs.tar.gz && tests/native/run.sh exported

  install:
    strategy:
      fail-fast: false
      matrix:
        machine: [macos-15-intel, macos-15]
    runs-on: ${{ matrix.machine }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && cargo +1.95 install --locked --path linker
      - run: thinweld --install-links ~/.cargo/bin
      - name: Link the demo with Apple's clang and SDK, and run it
        run: |
          clang -fuse-ld=thinweld -flto=thin -O2 -fobjc-arc tests/demo/*.m -framework Foundation -o demo
          ./demo | grep dcba
