/** Forwards connections between TCP and Unix domain sockets. */
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";

export type TcpAddress = { host: string; port: number };
export type SocketAddress = TcpAddress | { path: string };

/** Forwards each connection on `source` to `target`. Disposal closes the listener and every connection. */
export async function startForwarder(source: SocketAddress, target: SocketAddress): Promise<Disposable> {
  const sockets = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true, noDelay: "port" in source }, (client) => {
    const upstream = connect({ ...target, allowHalfOpen: true, noDelay: "port" in target });
    for (const [reader, writer] of [[client, upstream], [upstream, client]] as const) {
      sockets.add(reader);
      reader.on("error", () => writer.destroy()).on("close", () => {
        sockets.delete(reader);
        writer.destroySoon();
      });
      reader.pipe(writer);
    }
  });
  await once(server.listen(source), "listening");
  return {
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

// Arguments: `source` and `target`, each as JSON.
if (import.meta.main) {
  await startForwarder(JSON.parse(Deno.args[0]!), JSON.parse(Deno.args[1]!));
  console.log("listening");
}
