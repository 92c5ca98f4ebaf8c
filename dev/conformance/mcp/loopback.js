// Loaded before server-everything, which would listen on every interface. It
// binds the server to 127.0.0.1 and prints the assigned port.
import { Server } from "node:net";
import { stdout } from "node:process";

const listen = Server.prototype.listen;

/**
 * @this {Server}
 * @param {...any} args the port and a callback
 * @returns {Server}
 */
Server.prototype.listen = function (...args) {
  this.once("listening", () => {
    const { port } = /** @type {import("node:net").AddressInfo} */ (this.address());
    stdout.write(`port ${port}\n`);
  });
  return listen.call(this, { host: "127.0.0.1", port: Number(args[0]) }, args[1]);
};
