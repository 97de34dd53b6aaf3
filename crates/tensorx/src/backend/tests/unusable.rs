//! A libtorch that cannot be used gets an error with the cause and the way out.

use std::fs;

use libloading::Library;

use super::assert_refused;
use super::scene::in_new_process;

#[test]
fn one_that_is_too_old() {
    in_new_process(&[("TENSORX_LIBTORCH", "torch")], |scene| {
        scene.libtorch_with("torch", 0x02_06_00, "", &[]);
        assert_refused(&["PyTorch 2.6.0, which is too old", "2.7 or later"]);
    });
}

#[test]
fn one_of_another_cpp_abi() {
    in_new_process(&[("TENSORX_LIBTORCH", "torch")], |scene| {
        scene.libtorch_with(
            "torch",
            0x09_07_03,
            "void _ZN2at11show_configEv(void) {}",
            &[],
        );
        assert_refused(&["another C++ ABI", "_GLIBCXX_USE_CXX11_ABI=1"]);
    });
}

#[test]
fn one_that_is_half_deleted_or_half_copied() {
    in_new_process(&[("TENSORX_LIBTORCH", "torch")], |scene| {
        let c10 = scene.library("torch/lib/libc10.so", "char data[90000] = {1};");
        let flags = [
            "-Wl,--no-as-needed,-rpath,$ORIGIN".as_ref(),
            c10.as_os_str(),
        ];
        let libtorch = scene.libtorch_with("torch", 0x09_07_03, "", &flags);
        for file in [&libtorch, &c10] {
            let whole = fs::read(file).unwrap();
            fs::write(file, &whole[..2000]).unwrap();
            assert_refused(&[
                &format!("{} is cut short", file.display()),
                "install it again",
            ]);
            fs::write(file, whole).unwrap();
        }
        fs::remove_file(c10).unwrap();
        assert_refused(&["incomplete", "libc10.so", "install it again"]);
    });
}

#[test]
fn one_that_needs_a_newer_libstdcxx_than_the_process_has() {
    in_new_process(&[("CONDA_PREFIX", "conda")], |scene| {
        scene.install_beside();
        let [old, new] = [("system", 30), ("conda", 99)].map(|(folder, number)| {
            let script = scene.write("script", format!("GLIBCXX_3.4.{number} {{ global: *; }};"));
            let flags = [
                "-Xlinker".as_ref(),
                "--version-script".as_ref(),
                "-Xlinker".as_ref(),
                script.as_os_str(),
            ];
            scene.library_with(
                &format!("{folder}/lib/libstdc++.so.6"),
                "int recent;",
                &flags,
            )
        });
        let flags = ["-Wl,-rpath,$ORIGIN".as_ref(), new.as_os_str()];
        scene.libtorch_with(
            "conda",
            0x09_07_03,
            "extern int recent; int *used = &recent;",
            &flags,
        );
        // SAFETY: the stand-in has no initializer.
        let _host = unsafe { Library::new(old) }.unwrap();
        let advice = format!(
            "LD_LIBRARY_PATH set to {}",
            scene.path("conda/lib").display()
        );
        assert_refused(&["in CONDA_PREFIX", "needs a newer libstdc++", &advice]);
    });
}
