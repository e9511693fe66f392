// Sorts and renders a page of products, which gives the compiler work and the collector garbage.
process.on("SIGTERM", () => process.exit());
require("http").createServer((request, response) => {
  const products = Array.from({ length: 200 }, (_, id) => ({ id, name: `teapot ${id}`, price: 100 * Math.random() }));
  response.setHeader("Content-Type", "application/json");
  response.end(JSON.stringify(products.sort((a, b) => a.price - b.price).slice(0, 20)));
}).listen(8080);
