//! Compiles the glue that `cxx` generates. The rest of `cpp/` needs PyTorch's headers, and is
//! compiled by `tensorx-backend-builder`.

fn main() {
    for input in ["src/lib.rs", "cpp/bridge.h", "cpp/generated/interface.h"] {
        println!("cargo::rerun-if-changed={input}");
    }
    cxx_build::bridge("src/lib.rs")
        .std("c++20")
        .opt_level(2)
        .debug(false)
        .include("cpp")
        .flag("-fvisibility=hidden")
        .flag("-fno-plt")
        .compile("tensorx_torch_glue");
}
