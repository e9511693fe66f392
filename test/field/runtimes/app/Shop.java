import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.Comparator;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;

// Sorts and renders a page of products, which gives the compiler work and the collector garbage.
public class Shop {
    record Product(int id, String name, double price) {}

    public static void main(String[] args) throws Exception {
        var server = HttpServer.create(new InetSocketAddress(8080), 0);
        server.setExecutor(Executors.newCachedThreadPool());
        server.createContext("/", exchange -> {
            var random = ThreadLocalRandom.current();
            byte[] body = random.ints(200, 0, 100000)
                .mapToObj(id -> new Product(id, "teapot " + id, random.nextDouble(100)))
                .sorted(Comparator.comparing(Product::price)).limit(20)
                .map(p -> String.format("{\"id\": %d, \"name\": \"%s\", \"price\": %.2f}", p.id(), p.name(), p.price()))
                .collect(Collectors.joining(",", "[", "]")).getBytes();
            exchange.getResponseHeaders().set("Content-Type", "application/json");
            exchange.sendResponseHeaders(200, body.length);
            try (var out = exchange.getResponseBody()) {
                out.write(body);
            }
        });
        server.start();
    }
}
