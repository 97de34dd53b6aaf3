//! The search for libtorch and a backend, each case in a process of its own.

mod environments;
mod scene;
mod unusable;

use std::path::{Path, PathBuf};
use std::sync::Barrier;
use std::{fs, thread};

use libloading::Library;
use scene::{BACKEND, in_new_process};

use super::{set_backend_dir, set_libtorch_dir, trace};
use crate::{Device, ErrorKind, Result, Tensor, doctor, live_tensor_count};

fn negate(value: f32) -> Result<Vec<f32>> {
    Tensor::from_f32(&[value], &[1], Device::CPU)?
        .neg()?
        .to_f32_vec()
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
fn assert_refused(parts: &[&str]) {
    let error = negate(1.0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoBackend);
    assert_mentions(&error.to_string(), parts);
    assert_eq!(live_tensor_count(), 0);
}

fn libtorch_found() -> Option<PathBuf> {
    trace().1.libtorch.found().map(Path::to_owned)
}

fn backend_found() -> Option<PathBuf> {
    trace().1.backend.found().map(Path::to_owned)
}

#[test]
fn libtorch_is_sought_in_the_process_then_the_given_folder_then_the_variable() {
    in_new_process(&[("TENSORX_LIBTORCH", "variable")], |scene| {
        let [loaded, given, variable, _] =
            ["loaded", "given", "variable", "recorded"].map(|name| scene.libtorch(name));
        scene.write("bin/tensorx/libtorch-path", "../recorded");
        set_libtorch_dir(Some(&scene.path("given")));
        // SAFETY: the stand-in has no initializer.
        let library = unsafe { Library::new(&loaded) }.unwrap();
        assert_eq!(libtorch_found(), Some(loaded));
        drop(library);
        assert_eq!(libtorch_found(), Some(given));
        set_libtorch_dir(None);
        assert_eq!(libtorch_found(), Some(variable));
    });
}

#[test]
fn libtorch_is_sought_last_in_the_recorded_place_then_by_the_system_loader() {
    in_new_process(&[("LD_LIBRARY_PATH", "system/lib")], |scene| {
        scene.install_beside();
        let [recorded, system] = ["recorded", "system"].map(|name| scene.libtorch(name));
        let line = format!("{}\n", scene.path("recorded").display());
        scene.write("bin/tensorx/libtorch-path", line);
        assert_eq!(libtorch_found().as_ref(), Some(&recorded));
        fs::remove_file(recorded).unwrap();
        assert_eq!(libtorch_found(), Some(system));
    });
}

#[test]
fn a_program_with_no_install_of_its_own_uses_the_active_environments_wheel() {
    in_new_process(&[("VIRTUAL_ENV", "venv")], |scene| {
        let packages = "venv/lib/python3.12/site-packages";
        let libtorch = scene.libtorch(&format!("{packages}/torch"));
        let backend = scene.write(&format!("{packages}/tensorx/lib/{BACKEND}"), "");
        scene.write(
            &format!("{packages}/tensorx/lib/tensorx/libtorch-path"),
            "../../torch",
        );
        assert_eq!(libtorch_found(), Some(libtorch));
        assert_eq!(backend_found(), Some(backend));
    });
}

#[test]
fn a_backend_is_sought_in_each_place_in_order() {
    let variables = [
        ("TENSORX_LIBTORCH", "packages/torch"),
        ("TENSORX_BACKEND_DIR", "variable"),
        ("VIRTUAL_ENV", "venv"),
        ("CONDA_PREFIX", "conda"),
        ("HOME", "home"),
    ];
    in_new_process(&variables, |scene| {
        scene.libtorch("packages/torch");
        set_backend_dir(Some(&scene.path("given")));
        let backends = [
            "given",
            "variable",
            "bin",
            "packages/tensorx/lib",
            "venv/lib/python3.10/site-packages/tensorx/lib",
            "venv/lib",
            "conda/lib",
            "home/.local/lib",
        ];
        for backend in backends.map(|folder| scene.write(&format!("{folder}/{BACKEND}"), "")) {
            assert_eq!(backend_found().as_ref(), Some(&backend));
            fs::remove_file(backend).unwrap();
        }
        assert_eq!(backend_found(), None);
    });
}

#[test]
fn empty_variables_do_not_mean_the_working_directory() {
    let names = [
        "TENSORX_LIBTORCH",
        "TENSORX_BACKEND_DIR",
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
        "HOME",
    ];
    in_new_process(&names.map(|name| (name, "")), |scene| {
        scene.install_beside();
        fs::copy(scene.libtorch("cwd"), "libtorch_cpu.so").unwrap();
        for folder in ["cwd", "cwd/lib", "cwd/.local/lib", "cwd/tensorx/lib"] {
            scene.write(&format!("{folder}/{BACKEND}"), "");
            scene.write(
                &format!("{folder}/tensorx/libtorch-path"),
                scene.path("cwd").to_str().unwrap(),
            );
        }
        scene.write("bin/tensorx/libtorch-path", ".");
        assert_eq!(libtorch_found(), None);
        let elsewhere = scene.libtorch("elsewhere");
        set_libtorch_dir(Some(&scene.path("elsewhere")));
        assert_eq!(libtorch_found(), Some(elsewhere));
        assert_eq!(backend_found(), None);
    });
}

#[test]
fn a_missing_libtorch_names_each_place_and_what_to_install() {
    in_new_process(&[], |scene| {
        scene.install_beside();
        scene.write("bin/tensorx/libtorch-path", "/no/such/torch");
        assert_refused(&[
            "the process",
            "TENSORX_LIBTORCH (not set)",
            "/no/such/torch/lib/libtorch_cpu.so does not exist",
            "system loader",
            "pip install torch",
        ]);
        assert_mentions(
            &doctor(),
            &[
                "libtorch: not found\n  in the process: none is loaded\n",
                "backend: not found\noperators: unavailable: found no libtorch",
                "\nCUDA: ",
            ],
        );
    });
}

#[test]
fn a_named_folder_must_hold_a_libtorch() {
    in_new_process(&[("TENSORX_LIBTORCH", "named")], |scene| {
        scene.libtorch("recorded");
        scene.write("bin/tensorx/libtorch-path", "../recorded");
        assert_refused(&[
            "TENSORX_LIBTORCH",
            "named/lib/libtorch_cpu.so does not exist",
        ]);
        scene.write("named/lib/libtorch_cpu.so", "not a library");
        assert_refused(&["named/lib/libtorch_cpu.so: file too short"]);
        scene.library("named/lib/libtorch_cpu.so", "int unrelated;");
        assert_refused(&["too old or not libtorch"]);
        set_libtorch_dir(Some(&scene.path("recorded/lib")));
        assert_refused(&["the program gave", "name its parent"]);
    });
}

#[test]
fn an_unsupported_version_names_both_versions_and_the_command() {
    in_new_process(&[("TENSORX_LIBTORCH", "torch")], |scene| {
        scene.install_beside();
        scene.libtorch("torch");
        assert_refused(&[
            "no backend for PyTorch 9.7",
            "8.9, 8.10",
            "tensorx-backend",
            "python -m tensorx backend",
        ]);
    });
}

#[test]
fn a_libtorch_that_cannot_be_closed_is_still_reported_where_it_was_found() {
    in_new_process(&[("TENSORX_LIBTORCH", "torch")], |scene| {
        let path = scene.libtorch("torch");
        let first = doctor();
        assert_mentions(&first, &["PyTorch 9.7.3", "in TENSORX_LIBTORCH: found"]);
        // SAFETY: the stand-in has no initializer.
        let _pinned = unsafe { Library::new(path) }.unwrap();
        assert_eq!(doctor(), first);
    });
}

#[test]
fn a_damaged_or_foreign_backend_is_refused() {
    in_new_process(&[("TENSORX_LIBTORCH", "torch")], |scene| {
        scene.libtorch("torch");
        scene.write(&format!("bin/{BACKEND}"), "not a library");
        assert_refused(&[BACKEND, "does not load"]);
        scene.library(&format!("bin/{BACKEND}"), "int unrelated;");
        assert_refused(&["does not load", "tensorx_backend"]);
        scene.foreign_backend("bin");
        assert_refused(&[BACKEND, "another release of tensorx"]);
    });
}

#[test]
fn a_failed_load_can_be_followed_by_a_good_one() {
    in_new_process(&[("TENSORX_BACKEND_DIR", "real-backends")], |scene| {
        set_libtorch_dir(Some(&scene.path("absent")));
        assert_refused(&["does not exist"]);
        scene.libtorch("unsupported");
        set_libtorch_dir(Some(&scene.path("unsupported")));
        assert_refused(&["no backend for PyTorch 9.7"]);
        set_libtorch_dir(Some(&scene.path("real")));
        assert_eq!(negate(2.0).unwrap(), [-2.0]);

        set_libtorch_dir(None);
        let real = scene
            .path("real/lib/libtorch_cpu.so")
            .canonicalize()
            .unwrap();
        assert_mentions(
            &doctor(),
            &[
                &format!("library: {}\n", scene.path("bin/program").display()),
                &format!("libtorch: {}\n", real.display()),
                "in the folder that the program gave: found\n",
                "in TENSORX_BACKEND_DIR: found\n",
                "operators: available\n",
            ],
        );
    });
}

#[test]
fn eight_threads_can_race_to_the_first_operator() {
    let variables = [
        ("TENSORX_LIBTORCH", "real"),
        ("TENSORX_BACKEND_DIR", "real-backends"),
    ];
    in_new_process(&variables, |_| {
        let start = Barrier::new(8);
        thread::scope(|scope| {
            for value in (1..=8u8).map(f32::from) {
                let start = &start;
                scope.spawn(move || {
                    start.wait();
                    assert_eq!(negate(value).unwrap(), [-value]);
                });
            }
        });
        assert_mentions(&doctor(), &["in the process: none is loaded"]);
    });
}
