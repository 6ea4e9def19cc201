// A test bench for an output stage, on one layer of `qstage export --format memh`. docs/export.md runs it.
// Put your own design in the place of output_stage.

// y = clamp(round(acc * multiplier / 2^(31 + right_shift)) + zero_point), by a rule of docs/rounding.md.
module output_stage #(
    parameter RULE = "double",  // or "double_up", or "single"
    parameter BITS = 8
) (
    input signed [31:0] acc, multiplier, right_shift, zero_point, low, high,
    output [BITS-1:0] y
);
    // v / 2^n, with ties toward +infinity, and with ties away from zero.
    function signed [63:0] up(input signed [63:0] v, input [5:0] n);
        up = (v + ((64'sd1 <<< n) >>> 1)) >>> n;
    endfunction
    function signed [63:0] away(input signed [63:0] v, input [5:0] n);
        away = v < 0 ? -up(-v, n) : up(v, n);
    endfunction

    wire [5:0] left = right_shift < 0 ? -right_shift : 0;
    wire [5:0] right = right_shift < 0 ? 0 : right_shift;
    wire signed [31:0] shifted = acc <<< left;
    wire signed [63:0] high_half = up(shifted * multiplier, 31);
    wire signed [63:0] scaled = RULE == "single" ? up(acc * multiplier, 31 + right_shift)
                              : RULE == "double_up" ? up(high_half, right)
                              : away(high_half, right);
    wire signed [63:0] sum = scaled + zero_point;
    assign y = sum < low ? low : sum > high ? high : sum;
endmodule

module stage_bench;
    parameter RULE = "double";
    parameter BITS = 8;
    parameter MOST_CHANNELS = 65536;

    reg [8*1024-1:0] layer;
    reg signed [31:0] multipliers[0:MOST_CHANNELS-1], right_shifts[0:MOST_CHANNELS-1];
    reg signed [31:0] acc, multiplier, right_shift, zero_point, low, high;
    reg [BITS-1:0] expected;
    wire [BITS-1:0] y;
    integer channels, all_wrong = 0;

    output_stage #(RULE, BITS) stage (acc, multiplier, right_shift, zero_point, low, high, y);

    // Both files have their channels last, so word i is of channel i % channels.
    task check(input [8*32-1:0] acc_name, output_name);
        integer accs, outputs, count, wrong;
        begin
            accs = $fopen($sformatf("%0s/%0s.memh", layer, acc_name), "r");
            outputs = $fopen($sformatf("%0s/%0s.memh", layer, output_name), "r");
            if (!accs || !outputs) $fatal(1, "%0s lacks %0s.memh or %0s.memh", layer, acc_name, output_name);
            wrong = 0;
            for (count = 0; $fscanf(accs, "%h", acc) == 1; count = count + 1) begin
                if ($fscanf(outputs, "%h", expected) != 1) $fatal(1, "%0s.memh is too short", output_name);
                multiplier = multipliers[count%channels];
                right_shift = right_shifts[count%channels];
                #1 wrong = wrong + (y !== expected);
            end
            if (count == 0) $fatal(1, "%0s.memh is empty", acc_name);
            $display("%0s: %0d of %0d wrong", acc_name, wrong, count);
            all_wrong = all_wrong + wrong;
        end
    endtask

    initial begin
        if (RULE != "double" && RULE != "double_up" && RULE != "single")
            $fatal(1, "RULE must be double, double_up or single");
        if (!($value$plusargs("layer=%s", layer) && $value$plusargs("channels=%d", channels)
              && $value$plusargs("zero_point=%d", zero_point)
              && $value$plusargs("low=%d", low) && $value$plusargs("high=%d", high)))
            $fatal(1, "give +layer=FOLDER, and from manifest.json +channels= +zero_point= +low= +high=");
        $readmemh($sformatf("%0s/multiplier.memh", layer), multipliers, 0, channels - 1);
        $readmemh($sformatf("%0s/right_shift.memh", layer), right_shifts, 0, channels - 1);
        check("acc", "output");
        check("boundary_acc", "boundary_output");
        if (all_wrong) $fatal(1, "FAIL");
        $display("PASS");
    end
endmodule
