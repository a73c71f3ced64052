import { Stage } from "../demo/stage.ts";
import { testStory } from "../demo/story.ts";

Deno.test("the compiled binary does the main job, with nothing on PATH (case 31)", async (test) => {
  await using stage = await Stage.start({ from: "binary", clearEnv: true });
  await testStory(test, stage);
});

Deno.test("the source does the main job under Deno", async (test) => {
  await using stage = await Stage.start({ from: "source" });
  await testStory(test, stage);
});
