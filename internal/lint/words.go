package lint

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/wield/wield/internal/naming"
	"github.com/wield/wield/internal/stemmer"
	"github.com/wield/wield/internal/terminal"
)

// A termSet holds the topic terms of a text: the stems of its words, and each pair
// of adjacent Chinese characters. It excludes terms that could describe any tool.
type termSet map[string]bool

func newStemSet(list string) termSet {
	set := termSet{}
	for word := range strings.FieldsSeq(list) {
		set[stemmer.Stem(word)] = true
	}
	return set
}

func isHan(r rune) bool { return unicode.Is(unicode.Han, r) }

var wordPattern = regexp.MustCompile(`\p{Han}+|(?:[^\PL\p{Han}]|[\pN\pM])+`)

// splitWords splits text, including identifiers, into lower-case words. A run of Chinese characters is one word.
func splitWords(text string) (list []string) {
	for _, word := range wordPattern.FindAllString(norm.NFKC.String(text), -1) {
		list = slices.AppendSeq(list, strings.SplitSeq(naming.Snake(word), "_"))
	}
	return slices.DeleteFunc(list, func(word string) bool { return word == "" })
}

func extractTerms(text string) termSet {
	set := termSet{}
	for _, word := range splitWords(text) {
		if !strings.ContainsFunc(word, isHan) {
			if word = stemmer.Stem(word); !stopWords[word] && !genericWords[word] && !fetchVerbs[word] {
				set[word] = true
			}
			continue
		}
		for _, run := range genericChinesePattern.Split(word, -1) {
			chars := []rune(run)
			if len(chars) == 1 {
				set[run] = true
			}
			for i := 1; i < len(chars); i++ {
				set[string(chars[i-1:i+1])] = true
			}
		}
	}
	return set
}

// isSubsetOf reports whether each term of s is in at least one of others.
func (s termSet) isSubsetOf(others ...termSet) bool {
	for term := range s {
		if !slices.ContainsFunc(others, func(other termSet) bool { return other[term] }) {
			return false
		}
	}
	return true
}

// containsAny reports whether s contains the stem of any of words.
func (s termSet) containsAny(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return s[stemmer.Stem(word)] })
}

// isSupportedScript reports whether text uses only scripts that the rules can split into words.
func isSupportedScript(text string) bool {
	return !strings.ContainsFunc(norm.NFKC.String(text), func(r rune) bool {
		return unicode.IsLetter(r) && r > unicode.MaxASCII && !isHan(r) && !unicode.In(r, unicode.Greek)
	})
}

// formatExcerpt returns the first 60 characters of text on one line, for quoting in a message.
func formatExcerpt(text string) string { return terminal.FormatLine(text, 60) }

// joinAlternatives returns a regular expression that matches any of the space-separated patterns in list.
func joinAlternatives(list string) string {
	return "(?:" + strings.Join(strings.Fields(list), "|") + ")"
}

var (
	stopWords = newStemSet(`a about all also an and any are as at based be been by can could for from given has have here i if in into is it its
		just may me of on or our out please provided s should so some specific specified such that the their them then there these this
		those to up us via was we what when whatever where which will with would you your`)

	// genericWords could describe any tool.
	genericWords = newStemSet(`action anything api appropriate arg args argument call certain data deal desc description detail do does doing done
		endpoint etc everything execute fixme foo bar baz func function functionality general generic handle handler help helper helpful
		implement implementation info information input invoke kind logic manage method misc miscellaneous necessary need operation output
		param parameter perform placeholder process purpose related relevant request required response result run several something
		stuff task tbd thing todo tool use useful util utility value various work wrapper xxx
		amazing awesome cool different good great important job magic many nice other powerful problem really very`)

	// fetchVerbs are synonyms to a model, so they do not distinguish tools.
	fetchVerbs = newStemSet(`check fetch find get give look lookup obtain provide query retrieve return search show tell`)

	genericChinesePattern = regexp.MustCompile(joinAlternatives(`做一些 各种各样 各类 多种 许多 很多 某种 其他 非常 强大 好用 神奇 问题 必要 需要 使用 一些 某些 某个 各种 一个 一下 这个 该 此 事情 东西 東西 数据 數據 信息 資訊 资讯 内容 相关 相關 有关 相应 对应
		指定 给定 操作 处理 處理 执行 執行 进行 進行 完成 实现 功能 工具 函数 函數 方法 接口 任务 任務 逻辑 业务 请求 结果 結果 输入 输出 参数 參數 用于 用來 用来 可以 能够 帮助 帮忙
		通用 辅助 有用 等等 待补充 待完善 待定 暂无 描述 调用 获取 獲取 查询 查詢 查找 搜索 查看 返回 得到 提供 根据 关于 [的了和与或是在把做干些这点很]`))

	// fillerWords in a name describe the tool's implementation, not its purpose.
	fillerWords = newStemSet(`api endpoint fn foo func function handler helper impl manager my service something stuff thing tool util utility wrapper`)

	// vagueVerbs are uninformative without an object.
	vagueVerbs = newStemSet(`call check create delete do exec execute fetch find get handle invoke list load lookup make manage perform process query
		read remove retrieve run save search send set show update write`)

	// verbs are not stemmed, because the nouns "orders" and "selection" would then match.
	verbs = strings.Fields(`abort accept acknowledge activate add adjust allocate allow alter analyse analyze annotate answer append apply
		approve archive arrange ask assess assign attach audit authenticate backup ban begin bind block book bookmark borrow broadcast browse build buy calc
		calculate call cancel capture change charge chat check checkout choose claim clean clear click clone close collect combine comment commit compare
		compile complete compose compress compute configure confirm connect consult convert copy count crawl create crop debit decide decline decode
		decompress decrease decrypt deduct define del delegate delete deliver deny deploy deposit dequeue derive describe design destroy detach detect determine
		diagnose diff differentiate disable discard disconnect discover dismiss dispatch display divide do download draft drag draw drop dump duplicate echo edit
		email embed emit enable encode encrypt end enqueue enroll ensure enter erase escalate estimate eval evaluate exec execute exit expand explain explore
		export extend extract fetch fill filter find finish fit fix flag flip flush follow forecast forget fork format forward freeze gather generate geocode
		get give go grab grade grant greet grep guess gzip handle has hash hide highlight hold hover import increase increment index infer init insert inspect
		install integrate interpolate invite invoke is issue join kill label launch leave lend like link lint list listen load locate lock log login logout look
		lookup make manage map mark mask match measure merge message migrate mix monitor mount move multiply mute navigate note observe obtain open order
		override parse paste patch pause pay perform pick pin ping place plan play plot poll pop post predict prepare press preview print process promote
		propose provide provision prune publish pull purchase purge push put query queue quit quote raise rank rate react read rebase reboot recall receive
		recommend reconcile record recover redact redeem reduce refresh refund register reject release remember remind remove render renew rent repair repeat
		replace reply report request research reserve resolve respond restore resume retrieve retry return reverse revert review revoke roll rollback rotate round
		route run sample save say scale scan schedule score scrape scroll search select sell send set settle share shift ship shorten show shuffle shut shutdown
		sign simulate skip sleep snooze solve sort spawn speak split stage start stop store stream submit subscribe subtract suggest sum suspend swap switch sync
		tag take tell terminate test think throw toggle touch trace track trade train transcribe transfer transform translate transpose trigger trim truncate try
		tune turn type update upgrade upload upsert use validate view visit void vote wait wake walk warn watch wipe withdraw wrap write zip zoom`)

	chineseVerbPattern = regexp.MustCompile(joinAlternatives(`查 获取 獲取 取 搜 找 读 写 计算 計算 算 创建 新建 添加 增加 删 刪 移除 更新 修改 编辑 设置 发送 發送 发布 提交 保存 上传 下载 打开 关闭
		启动 停止 运行 执行 转 换算 翻译 生成 列出 统计 检 验证 预 订阅 订票 下单 购买 支付 退 登录 注册 播放 解析 分析 比较 推荐 导入 导出 复制 移动 通知 安排 求`))

	// resultVerbs, at the start of a description, imply that their object is the tool's result.
	resultVerbs = newStemSet(`add analyze analyse answer assess calculate check classify compare compute convert count decode describe detect determine
		divide echo encode estimate evaluate explain extract fetch find forecast format generate get give greet identify list load look measure multiply
		parse predict provide query read recommend render report retrieve return say search show solve subtract suggest sum summarize tell translate work`)
	resultPattern = regexp.MustCompile(`(?i)\b(?:return|result|output|yield|respon[ds]|repl[iy]|report|gives?\b|says\b|tells\b)|` +
		joinAlternatives(`返回 结果 結果 输出 给出 得到 获取 獲取 查 搜索 列出 计算 計算 读取 转换 换算 翻译 生成 统计 分析 预测 求`))

	// irreversibleVerbs name effects that cannot be undone.
	irreversibleVerbs          = newStemSet(`ban buy cancel charge delete deploy destroy drop erase kill pay publish purchase purge refund remove revoke sell terminate transfer wipe`)
	irreversibleChinesePattern = regexp.MustCompile(`^` + joinAlternatives(`删除 刪除 移除 清空 取消 支付 转账 退款 购买 发布 部署`))
	unlimitedScopePattern      = regexp.MustCompile(`(?i)\b(?:anything|everything|any (?:kind of )?(?:question|task|request|topic)s?|all (?:kinds|sorts) of)\b|` +
		joinAlternatives(`任何问题 任何事 任何请求 所有问题 万能 一切`))
	limitPattern = regexp.MustCompile(`(?i)\b(?:not|no|never|only|cannot|unless|except|instead|must|if|when|once|after|before|until|within|up to|at most|` +
		`fails?|limit\w*|permanent\w*|irreversibl\w*|for good)\b|n['’]t\b|[不仅僅只勿无無未]|` + joinAlternatives(`除非 必须 如果 最多 之前 之后 永久 时`))
)
