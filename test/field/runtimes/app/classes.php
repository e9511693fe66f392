<?php
// Writes the classes that shop.php loads.
mkdir("/app/classes");
foreach (range(0, 299) as $n) {
    $methods = array_map(fn($m) => "static function price$m(\$x) { return round(\$x * $m / 7 + $n, 2); }", range(0, 99));
    file_put_contents("/app/classes/$n.php", "<?php class Product$n {\n" . implode("\n", $methods) . "}");
}
