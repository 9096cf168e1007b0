# A tag such as v0.1.0 publishes Linux binaries and the image, under the repository that this runs in.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  REPOSITORY: ghcr.io/${{ github.repository }}

jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - name: Build, and try the image
        run: |
          build=(docker build -f deploy/Dockerfile --build-arg "TAGWRIGHT_COMMIT=$GITHUB_SHA"
            --build-arg "TAGWRIGHT_DOCS_URL=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs")
          "${build[@]}" --target binary --output "$RUNNER_TEMP/out" .
          "${build[@]}" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" -t image .
          docker run --rm --read-only --tmpfs /tmp --network none image demo
          tar -czf "tagwright-linux-$ARCH.tar.gz" LICENSE -C "$RUNNER_TEMP/out" tagwright
      - name: Push the image
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker tag image "${REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH"
          docker push "${REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: tagwright-linux-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Join the images, and make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          image="${REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create -t "$image" "$image-amd64" "$image-arm64"
          sha256sum ./*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz SHA256SUMS
