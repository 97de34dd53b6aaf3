// The test adds `checkDeclarations`, which compares each constant with api.json.
const tx = @import("tensorx.zig");

fn assert(holds: bool) void {
    if (!holds) @trap();
}

export fn main(argc: c_int) c_int {
    checkDeclarations();
    assert(tx.TX_CUDA(argc).device_id == 1 and tx.TX_CUDA(0).device_type == tx.TX_DEVICE_CUDA);

    const data = [_]f32{ 1.5, -2 };
    var x: ?*tx.tx_tensor = null;
    var y: ?*tx.tx_tensor = null;
    var sums: [2]f64 = undefined;
    assert(tx.tx_from_data(&data, 2, &[_]i64{2}, 1, tx.TX_FLOAT32, tx.TX_CPU, &x) == tx.TX_OK);
    defer tx.tx_release(x);
    assert(tx.tx_add_scalar(x, tx.tx_int(2), &y) == tx.TX_OK);
    defer tx.tx_release(y);
    assert(tx.tx_copy_to_data(y, tx.TX_FLOAT64, &sums, 2) == tx.TX_OK);
    assert(sums[0] == 3.5 and sums[1] == 0);
    return 0;
}
