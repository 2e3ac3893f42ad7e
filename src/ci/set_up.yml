      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: ~/.ecg-tool
          key: ecg-tool-${{ runner.os }}-${{ runner.arch }}-${{ env.ECG_COMMIT }}
      - name: Install ecg
        run: |
          if [ -z "$ECG_REPOSITORY" ] || [ -z "$ECG_COMMIT" ]; then
            echo "::error::Set ECG_REPOSITORY and ECG_COMMIT at the top of .github/workflows/ecg.yml"
            exit 1
          fi
          if [ ! -x "$HOME/.ecg-tool/bin/ecg" ]; then
            rustup toolchain install @RUST@ --profile minimal
            cargo +@RUST@ install --locked --root "$HOME/.ecg-tool" --git "$ECG_REPOSITORY" --rev "$ECG_COMMIT"
          fi
          echo "$HOME/.ecg-tool/bin" >> "$GITHUB_PATH"
