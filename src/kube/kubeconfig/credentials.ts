import { Buffer } from "node:buffer";
import type { Credentials } from "../endpoint.ts";
import type { Connection } from "./connection.ts";
import { execPlugin } from "./exec-plugin.ts";

/** Gives a function for the current credentials. As in kubectl, one in the kubeconfig makes a plugin idle. */
export function credentialsFrom(connection: Connection): () => Promise<Credentials> {
  const { ca, serverName, skipVerify, client, token, username, password = "", as, exec } = connection;
  const basic = username && `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
  const own = { authorization: token ? `Bearer ${token}` : basic, cert: client?.cert, key: client?.key };
  const plugin = exec && !own.authorization && !client ? execPlugin(exec) : undefined;
  return async () => {
    const { authorization, cert, key } = await plugin?.() ?? own;
    return {
      tls: { ca, cert, key, ...serverName && { servername: serverName }, rejectUnauthorized: !skipVerify },
      headers: { ...authorization && { authorization }, ...as && { "impersonate-user": as } },
    };
  };
}
