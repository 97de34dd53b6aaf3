//! The libtorch of an active environment, and a backend that was built for one libtorch.

use std::fs;
use std::os::unix::fs::symlink;

use tensorx_loader::{Hints, Libtorch, Search};

use super::scene::{BACKEND, in_new_process};
use super::{backend_found, libtorch_found, set_libtorch_dir};

#[test]
fn an_environment_is_tried_after_the_recorded_place() {
    let variables = [("VIRTUAL_ENV", "venv"), ("CONDA_PREFIX", "conda")];
    in_new_process(&variables, |scene| {
        scene.install_beside();
        scene.write("bin/tensorx/libtorch-path", "../recorded");
        let folders = [
            "recorded",
            "venv/lib/python3.12/site-packages/torch",
            "conda",
            "conda/lib/python3.13/site-packages/torch",
        ];
        for libtorch in folders.map(|folder| scene.libtorch(folder)) {
            assert_eq!(libtorch_found().as_ref(), Some(&libtorch));
            fs::remove_file(libtorch).unwrap();
        }
        assert_eq!(libtorch_found(), None);
    });
}

#[test]
fn a_link_to_a_libtorch_finds_the_libraries_beside_its_target() {
    in_new_process(&[("TENSORX_LIBTORCH", "package")], |scene| {
        let needed = scene.library("conda/lib/libneeded.so", "int needed;");
        let flags = [
            "-Wl,--no-as-needed,-rpath,$ORIGIN".as_ref(),
            needed.as_os_str(),
        ];
        let real = scene.libtorch_with("conda", 0x09_07_03, "", &flags);
        fs::create_dir_all(scene.path("package/lib")).unwrap();
        symlink(&real, scene.path("package/lib/libtorch_cpu.so")).unwrap();
        assert_eq!(libtorch_found(), Some(real));
    });
}

#[test]
fn a_backend_built_for_one_libtorch_wins_for_it_and_serves_no_other() {
    in_new_process(&[("HOME", "home")], |scene| {
        let shipped = scene.write(&format!("bin/{BACKEND}"), "");
        scene.libtorch("release");
        scene.libtorch_with("nightly", 0x09_07_03, "char more[9000] = {1};", &[]);
        let hints = Hints {
            libtorch_dir: Some(scene.path("nightly")),
            ..Hints::default()
        };
        let name = Libtorch::find(&hints, &mut Search::new())
            .unwrap()
            .own_backend_name();
        let own = scene.write(&format!("home/.local/lib/{name}"), "");
        for (libtorch, backend) in [("nightly", own), ("release", shipped)] {
            set_libtorch_dir(Some(&scene.path(libtorch)));
            assert_eq!(backend_found(), Some(backend));
        }
    });
}
