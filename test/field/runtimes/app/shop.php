<?php
// Loads 5 of 300 classes, as a framework would, so that the opcode cache fills over the first few hundred requests.
if (!(opcache_get_status(false)["opcache_enabled"] ?? false)) {
    http_response_code(500);
    exit("the opcode cache is off");
}
$prices = [];
foreach (array_rand(range(0, 299), 5) as $n) {
    require "/app/classes/$n.php";
    $prices[] = ["id" => $n, "price" => ("Product$n")::price7(mt_rand(1, 100))];
}
header("Content-Type: application/json");
echo json_encode($prices);
