import { startPostgres } from "../../support/postgres.ts";
import { scenario } from "../harness/scenario.ts";
import fleet, { measureFleet } from "./fleet.ts";

export default scenario({
  name: "postgres",
  summary: "The fleet scenario on PostgreSQL, which shares the hub's cores",
  sizes: fleet.sizes,
  async run(settings) {
    await using postgres = await startPostgres();
    const { tables } = await measureFleet(settings, [`--database=${await postgres.newDatabase()}`]);
    return { tables, verdicts: [] };
  },
});
