//! `ptxaot inspect` and `ptxaot check`

use crate::support::{Folder, module};
use serde_json::{Value, json};

const MIXED: &str = r#"
.file 1 "blur.cu"
// Only a graphics interface makes a texture with several samples.
.const .align 4 .b8 _ZN2ns7weightsE[12];
.global .attribute(.managed) .u32 count;
.extern .shared .align 16 .b8 rest[];
.entry textured(.param .align 4 .b8 box[12]) .reqntid 8, 4 {
    .reg .f32 %f<4>; .reg .u64 %image;
    .loc 1 12 5
    tex.2dms.v4.f32.s32 {%f0, %f1, %f2, %f3}, [%image, {0, 0, 0, 0}];
}
.entry _Z5scale$fPf(.param .f32 factor, .param .u64 data) .maxntid 256 { ret; }
.entry _Z4blurIdEvsPT_(.param .u16 n, .param .u64 data) {
    .shared .align 4 .b8 tile[64];
    .local .align 4 .b8 stack[24];
    st.shared.u32 [tile], 0;
    st.shared.u32 [rest], 0;
    st.local.u32 [stack], 0;
}"#;

fn with_mixed() -> Folder {
    let folder = Folder::new();
    folder.write("k.ptx", module(MIXED));
    folder
}

/// Programs rely on all of this. It may only grow.
#[test]
fn the_json_has_these_keys_and_values() {
    let found: Value = with_mixed().shell("ptxaot inspect k.ptx --json").exits(0).stdout.parse().unwrap();
    let at = |line: u32, column: u32| json!({"file": "k.ptx", "line": line, "column": column});
    let message = &found["kernels"][0]["unsupported"][0]["message"];
    assert!(message.as_str().unwrap().contains("texture"), "{message}");
    let expected = json!({
        "kernels": [{
            "name": "textured", "demangled_name": null, "position": at(9, 8), "architecture": 80,
            "params": [{"name": "box", "type": "bytes", "pointer": false, "offset": 0, "size": 12}],
            "static_shared": 0, "uses_dynamic_shared": false, "local_size": 0,
            "required_block": [8, 4, 1], "max_threads": null, "required_cluster": null,
            "supported": false,
            "unsupported": [{
                "message": message, "position": at(12, 5), "source": {"file": "blur.cu", "line": 12, "column": 5}
            }]
        }, {
            "name": "_Z5scale$fPf", "demangled_name": null, "position": at(14, 8), "architecture": 80,
            "params": [
                {"name": "factor", "type": "f32", "pointer": false, "offset": 0, "size": 4},
                {"name": "data", "type": "u64", "pointer": false, "offset": 8, "size": 8}
            ],
            "static_shared": 0, "uses_dynamic_shared": false, "local_size": 0,
            "required_block": null, "max_threads": 256, "required_cluster": null,
            "supported": true, "unsupported": []
        }, {
            "name": "_Z4blurIdEvsPT_", "demangled_name": "blur<double>(short, double*)",
            "position": at(15, 8), "architecture": 80,
            "params": [
                {"name": "n", "type": "u16", "pointer": false, "offset": 0, "size": 2},
                {"name": "data", "type": "u64", "pointer": true, "offset": 8, "size": 8}
            ],
            "static_shared": 64, "uses_dynamic_shared": true, "local_size": 24,
            "required_block": null, "max_threads": null, "required_cluster": null,
            "supported": true, "unsupported": []
        }],
        "globals": [
            {"name": "_ZN2ns7weightsE", "demangled_name": "ns::weights", "space": "const", "size": 12, "managed": false},
            {"name": "count", "demangled_name": null, "space": "global", "size": 4, "managed": true}
        ]
    });
    assert_eq!(found, expected);
}

#[test]
fn the_text_tells_the_same() {
    let folder = with_mixed();
    folder.shell("ptxaot inspect k.ptx --kernel blur").prints(
        "\
kernel blur<double>(short, double*)
  PTX name  _Z4blurIdEvsPT_
  defined   k.ptx:15:8, for sm_80
  shared    64 bytes, and dynamic (--shared)
  local     24 bytes for each thread
  parameters
    1.  u16      2 bytes  n
    2.  pointer  8 bytes  data

variables
  const    12 bytes  ns::weights  [_ZN2ns7weightsE]
  managed  4 bytes   count

1 kernel, 2 variables
",
    );
    let text = folder.shell("ptxaot inspect k.ptx").exits(0).stdout;
    for words in [
        "must be (8, 4, 1)",
        "at most 256 threads",
        "k.ptx:12:5: ",
        "(from blur.cu:12)",
        "3 kernels (1 not supported)",
    ] {
        assert!(text.contains(words), "{words}:\n{text}");
    }
}

#[test]
fn a_required_cluster_is_told() {
    let folder = Folder::new();
    folder.write("k.ptx", module(".entry k() .reqnctapercluster 2, 2 { ret; }").replace("sm_80", "sm_90"));
    let found: Value = folder.shell("ptxaot inspect k.ptx --json").exits(0).stdout.parse().unwrap();
    assert_eq!(found["kernels"][0]["required_cluster"], json!([2, 2, 1]));
}

#[test]
fn check_tells_by_its_status_and_writes_nothing() {
    let folder = with_mixed();
    folder.write("typo.ptx", module(".entry k() { rett; }"));
    assert_eq!(folder.shell("ptxaot check saxpy.ptx").prints("").stderr, "");
    folder.shell("ptxaot check - --kernel blur < k.ptx").prints("");
    folder.shell("ptxaot check k.ptx").exits(3).says("k.ptx:12:5");
    for command in ["check", "inspect", "inspect --json"] {
        assert_eq!(
            folder.shell(&format!("ptxaot {command} typo.ptx")).exits(1).says("typo.ptx:4:14").stdout,
            ""
        );
        folder.shell(&format!("ptxaot {command} absent.ptx")).exits(1).says("cannot read absent.ptx");
        folder.shell(&format!("ptxaot {command}")).exits(2);
    }
    assert_eq!(folder.names(), ["k.ptx", "saxpy.ptx", "typo.ptx"]);
}
