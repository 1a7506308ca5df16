//! `ptxaot exec` and `config --driver-dir`.

#![cfg(target_os = "linux")]

use crate::support::{Folder, module};

/// A folder with `app`, which `exec.c` describes, and the module `k.ptx`, where `%p` is the buffer.
fn with_app(body: &str) -> Folder {
    let folder = Folder::new();
    let start = ".reg .u64 %p; .reg .u32 %r; ld.param.u64 %p, [p];";
    folder.write("k.ptx", module(&format!(".entry k(.param .u64 p) {{ {start}\n{body}\n}}")));
    folder.write("app.c", include_str!("exec.c"));
    folder.shell("cc app.c -o app -L\"$(ptxaot config --driver-dir)\" -lcuda").exits(0);
    folder
}

const COUNT: &str = "red.global.add.u32 [%p], 1;";

#[test]
fn a_kernel_is_compiled_once_and_again_when_its_entry_is_damaged() {
    let folder = with_app(COUNT);
    let run = || folder.shell("PTXAOT_LOG=1 ptxaot exec -- ./app k.ptx").prints("32 0\n");
    run().says("cache: wrote");
    assert!(!run().says("cache: read").stderr.contains("wrote"));
    folder.shell("stat -c %a .cache/ptxaot/kernels").prints("700\n");
    folder.shell("for entry in .cache/ptxaot/kernels/*/*; do echo >> $entry; done").exits(0);
    run().says("it is damaged").says("cache: wrote");
    let uncached = folder.shell("PTXAOT_LOG=1 PTXAOT_CACHE_SIZE=0 ptxaot exec -- ./app k.ptx");
    assert_eq!(uncached.prints("32 0\n").stderr, "");
}

#[test]
fn a_program_runs_whatever_the_path_of_the_cache() {
    let folder = with_app(COUNT);
    for cache in ["k.ptx/unwritable", "a;b", "a:b", "a b", "$LIB"] {
        let line = format!("TMPDIR=$PWD XDG_CACHE_HOME=$PWD/'{cache}' ptxaot exec -- ./app k.ptx");
        assert_eq!(folder.shell(&format!("chmod 700 . && {line}")).prints("32 0\n").stderr, "");
    }
}

#[test]
fn the_device_is_set_up_by_flags_or_the_environment() {
    let folder = with_app("");
    assert_eq!(folder.shell("ptxaot exec ./app device").prints("8.0 801\n").stderr, "");
    folder.shell("ptxaot exec --compute-capability 12.1 ./app device").prints("12.1 801\n");
    folder.shell("ptxaot exec --compute-capability 80 ./app device").exits(2).says("such as 8.6");
    let alone = "LD_LIBRARY_PATH=$(ptxaot config --driver-dir) ./app device";
    folder.shell(&format!("PTXAOT_COMPUTE_CAPABILITY=x {alone}")).exits(9).says("CAPABILITY is `x`");
    folder.shell(&format!("CUDA_VISIBLE_DEVICES= {alone}")).exits(9).says("NO_DEVICE");
    let logged = folder.shell(&format!("PTXAOT_LOG=1 PTXAOT_COMPUTE_CAPABILITY=7.5 {alone}"));
    logged.prints("7.5 801\n").says("cuGLInit: CUDA_ERROR_NOT_SUPPORTED");
}

#[test]
fn only_what_depends_on_the_static_runtime_is_told_of_it() {
    let folder = with_app("");
    let told = folder.shell("ptxaot exec ./app private").prints("801 801\n").says("-cudart shared");
    assert_eq!(told.stderr.lines().count(), 1);
    // Here the caller is a library with no kernels.
    let build = "D=$(ptxaot config --driver-dir); cc -shared -fPIC app.c -o libapp.so -L$D -lcuda";
    let run = "cc ./libapp.so -o app -Wl,-rpath-link,$D && ptxaot exec ./app private";
    assert_eq!(folder.shell(&format!("{build} && {run}")).prints("801 801\n").stderr, "");
}

#[test]
fn faults_of_a_kernel_are_explained_though_the_program_ignores_them() {
    let run = "ptxaot exec ./app k.ptx";
    with_app("trap;").shell(run).prints("-1 719\n").says("kernel `k` failed in block (0, 0, 0)");
    with_app("trap;")
        .shell(&format!("CUDA_LAUNCH_BLOCKING=1 PTXAOT_LOG=1 {run}"))
        .says("Kernel: CUDA_ERROR_LAUNCH_FAILED");
    with_app("bra nowhere;").shell(run).prints("0 0\n").says("INVALID_PTX").says("k.ptx:5:5");
    let textured = with_app("tex.2dms.v4.s32.s32 {%r,%r,%r,%r}, [%p,{0,0,0,0}];");
    textured.shell(run).prints("0 0\n").says("k.ptx:5:1").says("the kernel `k` needs this");
    with_app("st.global.u32 [8], 1;")
        .shell(run)
        .prints("-1 700\n")
        .says("kernel `k`")
        .says("--sanitize")
        .says("from k.ptx");
}

#[test]
fn a_large_module_keeps_its_lines_and_columns() {
    let filler = String::from_iter((0..20_000).map(|n| format!(".entry filler{n}() {{\nret; }} ")));
    let folder = with_app("");
    folder.write("k.ptx", module(&format!("{filler}.entry k() {{ bra nowhere; }}")));
    folder.shell("ptxaot exec ./app k.ptx").says("k.ptx:20004:25");
    folder.write("k.ptx", module(&format!("{filler}.entry k(.param .u64 p) {{\n\ntrap; }}")));
    folder.shell("ptxaot exec ./app k.ptx").prints("-1 719\n").says("line 20006");
}

#[test]
fn a_finding_of_the_sanitizer_overrides_the_exit_status() {
    let folder = with_app("st.global.u32 [%p], 7;");
    folder.shell("ptxaot exec --sanitize --seed 3 -- ./app k.ptx").prints("7 0\n");
    folder.shell("ptxaot exec --sanitize -- sh -c './app k.ptx; exit 7'").exits(7);
    let freed = folder.shell("ptxaot exec --sanitize -- ./app k.ptx free").exits(4).says("use after free");
    freed
        .says("device allocation 1")
        .says("allocated by the host, in `main`")
        .says("freed by the host, in `main`");

    let folder = with_app("st.global.u32 [%p], 7; red.global.add.u32 [%p+64], 1;");
    for (line, output) in [
        ("-- sh -c './app k.ptx 2>/dev/null; true'", "7 0\n"),
        ("-- ./app k.ptx", "7 0\n"),
        ("--fail-fast -- ./app k.ptx", "-1 700\n"),
    ] {
        let outcome =
            folder.shell(&format!("ptxaot exec --sanitize {line}")).exits(4).says("1 finding (memory: 1)");
        assert_eq!((&*outcome.stdout, outcome.stderr.matches("out-of-bounds").count()), (output, 1));
    }
}

#[test]
fn a_free_may_wait_for_a_value() {
    // The fill is held back until the free has been submitted.
    let source = "typedef void *P;
        int cuInit(int), cuDevicePrimaryCtxRetain(P *, int), cuCtxSetCurrent(P), cuCtxSynchronize(void),
            cuStreamCreate(P *, int), cuMemAllocAsync(P *, long, P), cuMemFreeAsync(P, P),
            cuMemAlloc_v2(P *, long), cuMemsetD32_v2(P, int, long), cuMemsetD32Async(P, int, long, P),
            cuStreamWaitValue32_v2(P, P, int, int), cuStreamWriteValue32_v2(P, P, int, int);
        int main(void) {
            P context, a, b, c, gate, done, data;
            return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)
                || cuStreamCreate(&a, 1) || cuStreamCreate(&b, 1) || cuStreamCreate(&c, 1)
                || cuMemAlloc_v2(&gate, 4) || cuMemsetD32_v2(gate, 0, 1) || cuMemAllocAsync(&data, 4, a)
                || cuMemAlloc_v2(&done, 4) || cuMemsetD32_v2(done, 0, 1) || cuCtxSynchronize()
                || cuStreamWaitValue32_v2(a, gate, 1, 0)
                || cuMemsetD32Async(data, 7, 1, a) || cuStreamWriteValue32_v2(a, done, 1, 0)
                || cuStreamWaitValue32_v2(b, done, 1, 0)
                || cuMemFreeAsync(data, b) || cuStreamWriteValue32_v2(c, gate, 1, 0) || cuCtxSynchronize();
        }";
    let folder = Folder::new();
    folder.write("app.c", source);
    folder.shell("cc app.c -o app -L\"$(ptxaot config --driver-dir)\" -lcuda").exits(0);
    folder.shell("ptxaot exec --sanitize -- ./app").exits(0);
}

#[test]
fn a_bad_copy_or_free_is_found_though_the_program_ignores_its_error() {
    let source = "typedef char *P;
        int cuInit(int), cuDevicePrimaryCtxRetain(P *, int), cuCtxSetCurrent(P), cuCtxSynchronize(void),
            cuMemAllocAsync(P *, long, P), cuMemFreeAsync(P, P), cuMemFree_v2(P), cuMemsetD32_v2(P, int, long),
            cuMemcpy(P, P, long);
        int main(void) {
            char *context, *data, host[4];
            cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context), cuMemAllocAsync(&data, 8, 0);
            cuMemsetD32_v2(data, 0, 3), cuMemFreeAsync(data + 4, 0);
            cuMemFreeAsync(data, 0), cuCtxSynchronize();
            cuMemcpy(host, data, 4), cuMemFree_v2(data);
        }";
    let folder = Folder::new();
    folder.write("app.c", source);
    folder.shell("cc app.c -o app -L\"$(ptxaot config --driver-dir)\" -lcuda").exits(0);
    let outcome =
        folder.shell("ptxaot exec --sanitize=memory -- ./app").exits(4).says("4 findings (memory: 4)");
    for text in
        ["12-byte write", "invalid free", "4-byte read", "double free", "freed by the host, in `main`"]
    {
        assert!(outcome.stderr.contains(text), "{}", outcome.stderr);
    }
}

#[test]
fn a_report_has_what_github_requires_and_links_to_its_other_lines() {
    let folder = with_app("st.global.u32 [%p], 7;\nld.global.u32 %r, [%p];");
    folder
        .shell("ptxaot run k.ptx --sanitize --report out.sarif --grid 2 --block 1 out:o.npy:u32:1")
        .exits(4);
    let log: serde_json::Value = serde_json::from_slice(&folder.read("out.sarif")).unwrap();
    let run = &log["runs"][0];
    for text in ["shortDescription", "fullDescription", "help"] {
        assert!(!run["tool"]["driver"]["rules"][0][text]["text"].as_str().unwrap().is_empty());
    }
    let mut results = run["results"].as_array().unwrap().iter();
    let result = results.find(|result| result["relatedLocations"][0]["id"] == 1).unwrap();
    let region = &result["relatedLocations"][0]["physicalLocation"]["region"];
    assert_eq!(region["endLine"], region["startLine"]);
    assert!(region["endColumn"].as_u64() > region["startColumn"].as_u64());
    let link = format!("\nsee [k.ptx:{}](1)", region["startLine"]);
    assert!(result["message"]["text"].as_str().unwrap().ends_with(&link), "{result}");
}

#[test]
fn without_exec_a_finding_fails_its_launch() {
    let folder = with_app("st.global.u32 [%p], 7; st.global.u32 [%p+64], 1;");
    let line = "PTXAOT_SANITIZE=1 LD_LIBRARY_PATH=$(ptxaot config --driver-dir) ./app k.ptx";
    assert_eq!(folder.shell(line).says("out-of-bounds").stdout, "-1 700\n");
    assert_eq!(folder.shell(&format!("PTXAOT_FAIL_FAST=0 {line}")).says("out-of-bounds").stdout, "7 0\n");
}

#[test]
fn each_result_of_a_report_has_a_path_from_the_folder_of_exec() {
    // The host copies out what nobody has written.
    let folder = with_app("");
    let path = |command: &str| {
        folder.shell(&format!("ptxaot exec --sanitize --report out.sarif -- {command}")).exits(4);
        let log: serde_json::Value = serde_json::from_slice(&folder.read("out.sarif")).unwrap();
        log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].clone()
    };
    assert_eq!(path("./app k.ptx"), "app");
    let build = "cc -g app.c -o app -L\"$(ptxaot config --driver-dir)\" -lcuda";
    folder.shell(&format!("mkdir 'my tests' && mv app.c 'my tests' && cd 'my tests' && {build}")).exits(0);
    assert_eq!(path("sh -c 'cd my* && ./app ../k.ptx'"), "my%20tests/app.c");
}

#[test]
fn the_sanitizer_takes_checks_kernels_and_suppressions_and_writes_a_report() {
    let folder = with_app(COUNT);
    let exec = |options: &str| folder.shell(&format!("ptxaot exec {options} -- ./app k.ptx"));
    let result = || {
        let log: serde_json::Value = serde_json::from_slice(&folder.read("out.sarif")).unwrap();
        log["runs"][0]["results"][0].clone()
    };
    exec("--sanitize --report out.sarif --kernel 'k*'").exits(4).says("uninitialized");
    assert_eq!(result()["ruleId"], "init/use-of-uninitialized-memory");
    assert_eq!(result()["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "k.ptx");
    exec("--sanitize=memory,races --report out.sarif").prints("32 0\n");
    assert!(result().is_null());
    exec("--sanitize --kernel other").exits(1).says("no kernel that was launched");
    exec("--sanitize=leaks").exits(2).says("no check `leaks`");

    folder.write("known.txt", "init:k\r\n");
    exec("--sanitize --suppressions known.txt --report out.sarif").exits(0).says("1 finding suppressed");
    assert!(result().is_null());
    exec("--sanitize --suppressions known.txt --report known.txt").exits(2).says("also an input");
    folder.write("known.txt", "# mine\nk\n");
    exec("--sanitize --suppressions known.txt").exits(1).says("known.txt:2: expected checks");
}

#[test]
fn the_program_has_its_own_arguments_status_and_signals() {
    let folder = Folder::new();
    folder.shell("echo in | ptxaot exec sh -c 'cat; echo \"$@\"' - --seed ''").prints("in\n--seed \n");
    folder.shell("ptxaot exec -- sh -c 'exit 42'").exits(42);
    folder.shell("ptxaot exec -- sh -c 'kill $$'; echo $?").prints("143\n");
    folder
        .shell("ptxaot exec -- sh -c 'trap \"exit 5\" TERM; kill $PPID; while sleep 0.05; do :; done'")
        .exits(5);
    folder.shell("ptxaot exec -- ./missing").exits(1).says("cannot run ./missing");
    folder.shell("ptxaot exec").exits(2);
    folder.shell("ptxaot exec --seed 1 true").exits(2);
    let path = folder.shell("LD_LIBRARY_PATH=/a:/b ptxaot exec printenv LD_LIBRARY_PATH").exits(0).stdout;
    folder.shell("echo $(ptxaot config --driver-dir):/a:/b").prints(&path);
}
