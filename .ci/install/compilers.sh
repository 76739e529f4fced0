if ! command -v clang >/dev/null || ! command -v g++ >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq clang g++ >/dev/null
fi
