/** Names and addresses inside a node's network namespace. They are the same for every node. */

export const NODE_NAME = "test-node";
/** On the loopback interface. It is also the cluster IP of the `kubernetes` Service. */
export const NODE_IP = "10.96.0.1";
export const API_SERVER_PORT = 443;
export const POD_CIDR = "10.244.0.0/24";
